"""The workflows that run the GitHub Action: what a rule file needs of them, their text, and their drift."""
