"""Train the match scorer, an MLP, on procedural objects. It uses no external video or mesh."""
