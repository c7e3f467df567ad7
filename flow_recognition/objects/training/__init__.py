"""Training of object models from clips, and their evaluation."""
