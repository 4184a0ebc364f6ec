"""The server's background work: the scheduler, the worker, and one module for each kind of job."""
