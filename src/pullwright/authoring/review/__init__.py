"""Reviews a change for what it does to the rules."""
