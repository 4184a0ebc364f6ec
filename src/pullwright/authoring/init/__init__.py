"""A first rule file."""
