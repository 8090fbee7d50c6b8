"""An opened model: its options, its inputs and outputs, its state, and the compiled functions that run it."""
