"""Helpers that belong to no algorithm: array types, boxes, metrics, label names, paths and file storage."""
