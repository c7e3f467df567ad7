"""Object recognition from optical flow (Arbel 2000)."""
