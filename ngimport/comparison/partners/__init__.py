"""Comparing the layers of two different models.

`traces` runs a graph node by node, `grids` says what its quantised codes stand for, and `arrangements` finds one
tensor's values in another's layout. `matching` pairs the tensors. `stretches` judges what lies between two pairs, with
`jitter` to measure what rounding explains, `blame` picks the layer at fault, and `layers` makes the report's rows.
`ends` pairs the two models' inputs and outputs.
"""
