"""Plans, and the two backends that make them."""
