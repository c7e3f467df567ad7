"""The `record` command: capture repetitions of a motion, segment them in time, and add them to a data set."""
