"""Terminal output: messages, progress bars, tables and JSON."""
