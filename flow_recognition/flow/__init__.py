"""Dense optical flow, ego-motion compensation and motion segmentation."""
