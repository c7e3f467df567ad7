"""Label and position-prior files."""
