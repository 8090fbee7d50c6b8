"""Checking a model against its source framework. Comparison only ever reads recordings."""
