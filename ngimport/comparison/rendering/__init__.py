"""A report as text, as JSON and as a page. `wording` holds what they all say alike."""
