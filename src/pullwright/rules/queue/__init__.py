"""Whether a pull request may be queued, whether its build has passed, and what the queue shows on it."""
