"""TensorFlow's GraphDefs, MetaGraphs with their checkpoints, and SavedModels."""
