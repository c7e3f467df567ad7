"""Still images: image files, directories of them, and ROS image encodings."""
