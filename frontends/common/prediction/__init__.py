"""Finding the prediction in a graph that was saved with its loss, and perhaps with its optimiser."""
