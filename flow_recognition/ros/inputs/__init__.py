"""The inputs of the nodes: subscriptions, their synchronization, live cameras and model files."""
