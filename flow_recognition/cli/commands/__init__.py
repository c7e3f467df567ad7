"""Typer declarations only. A command imports its runner when it is called, so `--help` loads no heavy library."""
