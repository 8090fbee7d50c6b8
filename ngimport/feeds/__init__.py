"""Feeds from what users have: their files, their images, or a seed."""
