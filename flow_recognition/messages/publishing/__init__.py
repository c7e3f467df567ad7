"""Publishing of results to a message sink, which is either a node's topics or a bag."""
