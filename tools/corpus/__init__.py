"""The rendered corpus on which the networks are trained: people, hands and objects in 3D scenes."""
