"""The Summary, the explanation of a verdict, and the JSON report."""
