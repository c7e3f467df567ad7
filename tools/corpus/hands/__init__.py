"""Articulated hands and their gestures."""
