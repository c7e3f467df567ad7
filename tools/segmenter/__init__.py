"""Train the motion segmentation U-Net on procedural scenes. It uses no external video or mesh."""
