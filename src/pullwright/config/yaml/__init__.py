"""Reads YAML with the position of everything, and edits it without disturbing the rest."""
