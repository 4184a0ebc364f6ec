"""A stand-in for GitHub Enterprise Server, held to the schemas that GitHub publishes."""
