"""Reading a pull request, applying a plan, and posting the Summary."""
