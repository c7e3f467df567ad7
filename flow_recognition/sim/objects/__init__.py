"""Rendered objects: meshes, trajectories, training sweeps and test clips."""
