"""The rule editor. `workspace` is what it needs from `edit` or `serve`, and `routes` is what it gives them."""
