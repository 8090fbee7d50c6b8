"""CNTK's version 2 model files."""
