"""From a network's scores at each step to sequences of labels, and how far those are from the true ones."""
