"""Reading variables from checkpoints."""
