"""One standalone script for each framework. They run in that framework's Python and are never imported."""
