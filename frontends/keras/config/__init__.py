"""A model's configuration, in one form for all releases."""
