"""The `demo` commands, which train and test on rendered video."""
