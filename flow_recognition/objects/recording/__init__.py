"""`record --object`: capture an object while it is rotated, and add its views to a model."""
