"""The trained event model and its file format."""
