"""Prints results for people and for CI."""
