"""Runs rules over a repository's history."""
