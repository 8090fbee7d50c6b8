"""Preprocessing layers: for numbers, images, sound, categories and text."""
