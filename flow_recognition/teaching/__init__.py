"""Teaching and identifying objects with a camera on a robot arm."""
