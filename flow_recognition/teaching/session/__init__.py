"""Teaching and identification sessions with a live arm and camera, independent of ROS."""
