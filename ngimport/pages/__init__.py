"""What all HTML pages share: their frame and style, and the drawing of a network.

`links` finds which layer reads which, `blocks` groups the layers so that they fold, `drawing` colours them, and
`templating` makes the page. The browser lays the drawing out, with dagre, since every fold changes it.
"""
