"""GitHub, Gitea/Forgejo and git."""
