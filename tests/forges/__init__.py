"""Forges to test against: a real Gitea and a stand-in for GitHub. Start with driver.py."""
