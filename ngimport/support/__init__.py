"""Terminal text, processes and file hashes. Nothing here knows of models."""
