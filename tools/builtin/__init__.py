"""Train the built-in event model on rendered people."""
