"""The rule editor, which `pullwright edit` and the server's dashboard both serve."""
