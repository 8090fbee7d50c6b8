"""Finding dtypes and shapes that a model accepts, for inputs whose file leaves them open."""
