"""Benchmarks of detection and recognition accuracy."""
