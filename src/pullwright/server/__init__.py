"""`pullwright serve`: webhooks, jobs and sweeps."""
