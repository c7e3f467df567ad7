"""Video through FFmpeg: files, cameras and RTSP streams."""
