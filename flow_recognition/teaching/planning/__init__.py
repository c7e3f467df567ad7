"""Collision-free motion planning and time parameterization. Nothing in this package moves an arm."""
