"""Hand-eye calibration of the wrist camera with a ChArUco board."""
