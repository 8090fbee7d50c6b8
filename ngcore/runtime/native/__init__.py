"""The default backend: kernels where the time goes, and NumPy for the rest."""
