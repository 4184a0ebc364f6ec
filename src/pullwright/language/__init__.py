"""The rule language: attributes, conditions, patterns, times and templates."""
