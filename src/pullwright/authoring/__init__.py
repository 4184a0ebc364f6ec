"""Tools for writing rules, which work from a checkout and its history."""
