"""A standalone script, alone in its folder so that no module of the frontend hides one that the framework imports."""
