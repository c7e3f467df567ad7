"""Matching detections to ground truth."""
