"""The script that records a run of the real Keras."""
