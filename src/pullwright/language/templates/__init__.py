"""Users' Jinja templates, and the sandbox in which they run."""
