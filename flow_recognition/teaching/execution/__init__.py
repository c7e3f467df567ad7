"""Execution and monitoring of one trajectory, and selection of a sweep's frames."""
