"""Benchmarks of run time, latency, memory and parallel speed-up."""
