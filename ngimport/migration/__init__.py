"""Converting and verifying every model in a folder."""
