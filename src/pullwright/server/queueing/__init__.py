"""The merge queue on the server: one job for each base branch, and the controls over it."""
