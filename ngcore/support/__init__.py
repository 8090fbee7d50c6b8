"""What every layer may use: errors, limits, dtypes, caches and files. Nothing here knows the graph."""
