"""Benchmarks of accuracy and speed. See README.md in this directory."""
