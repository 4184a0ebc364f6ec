"""Pull request automation for GitHub and Gitea/Forgejo."""
