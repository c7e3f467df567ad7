"""Random scenes for the training corpus."""
