"""Shape descriptors and nearest-view search."""
