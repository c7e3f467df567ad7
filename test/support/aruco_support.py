"""A marker for the tests that detect ArUco markers."""

import cv2
import pytest

requires_aruco = pytest.mark.skipif(not hasattr(cv2, "aruco"), reason="PyPI's OpenCV 4.6 lacks ArUco, unlike apt's")
