"""Rendered people with domain randomization: the training data of the built-in event model."""
