"""Talks to forges: the services, such as GitHub and Gitea, that host repositories and pull requests.

`interface` is what the rest of the code uses. Each forge is one package, and `kinds` lists them.
"""
