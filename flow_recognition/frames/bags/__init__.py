"""ROS bags, and the decoding and timing of image messages."""
