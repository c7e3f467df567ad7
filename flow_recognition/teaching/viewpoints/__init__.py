"""Camera viewpoints: the viewsphere, the sweeps at each view, and next-best-view selection."""
