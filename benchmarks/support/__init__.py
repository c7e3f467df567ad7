"""Code that the benchmarks share: the command harness, timing, test inputs and the DINOv2 baseline."""
