"""Runs git: on a checkout, and on the cached clone of a forge's repository."""
