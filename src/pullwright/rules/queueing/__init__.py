"""What the rules say about the merge queue: who enters, what CI must show, and what each pull request is told."""
