"""Threads, worker processes, Dask and process set-up."""
