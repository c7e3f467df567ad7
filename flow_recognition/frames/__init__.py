"""Timed frames, and their sources: videos, image directories, bags and cameras."""
