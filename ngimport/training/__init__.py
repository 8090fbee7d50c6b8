"""Gradients and fine-tuning of an imported model."""
