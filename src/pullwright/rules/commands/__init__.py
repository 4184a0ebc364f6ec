"""Commands that people and rules give in comments, such as `@pullwright rebase`. Start at `planner`."""
