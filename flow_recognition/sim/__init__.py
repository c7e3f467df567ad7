"""Synthetic scenes with ground truth, for the demo and the tests."""
