"""The web pages. They are rendered on the server, and load nothing from other hosts."""
