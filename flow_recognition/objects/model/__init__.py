"""The object model, its file format and both likelihood methods."""
