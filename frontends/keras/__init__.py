"""Keras 1, 2 and 3: whole models in HDF5, .keras archives, and JSON or YAML with weights."""
