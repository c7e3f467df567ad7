"""Rendered colour clips of objects, with per-pixel labels, on which the segmenters and the scorer are trained."""
