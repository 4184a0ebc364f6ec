"""What every page needs: the checks on each request, sign-in by secret, and templates."""
