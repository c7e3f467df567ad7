"""Camera model and multi-view geometry of sweeps."""
