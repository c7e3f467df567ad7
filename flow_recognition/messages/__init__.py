"""Results as ROS messages, without importing ROS, so that nodes and bag writing share them."""
