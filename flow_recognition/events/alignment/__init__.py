"""Localize and align instances; fit the paper's motion model."""
