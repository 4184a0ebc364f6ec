"""Evaluating rules and planning their effects. Nothing here does I/O."""
