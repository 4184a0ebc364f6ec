"""All that the merge queue reads and writes. Its decisions are made in `pullwright.queue`."""
