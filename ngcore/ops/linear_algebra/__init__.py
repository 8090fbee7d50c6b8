"""Linear algebra on stacks of matrices: the last two axes are a matrix, and any others count matrices."""
