"""Overlays and plots. Only the plots import Matplotlib."""
