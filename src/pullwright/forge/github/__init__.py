"""GitHub: github.com, data residency and Enterprise Server."""
