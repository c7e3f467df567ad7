"""Draws scenes as grey video."""
