"""Temporal filtering and window pooling of flow."""
