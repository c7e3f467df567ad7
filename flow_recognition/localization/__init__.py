"""Bearings and 3D positions of tracks, from ``camera_info`` and registered depth images."""
