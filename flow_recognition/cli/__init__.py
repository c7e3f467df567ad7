"""The `flow-recognition` executable."""
