"""ArUco markers, on the two interfaces of OpenCV: functions up to 4.6, and `ArucoDetector` from 4.7."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError


def detect_markers(image: NDArray[np.uint8], dictionary_name: str) -> dict[int, Float64Array]:
    """Return the corners of the markers by id, shape (4, 2), clockwise from the marker's top left."""
    aruco = _get_aruco_module()
    dictionary = _get_dictionary(dictionary_name)
    if hasattr(aruco, "ArucoDetector"):
        corners, marker_ids, _ = aruco.ArucoDetector(dictionary).detectMarkers(image)
    else:
        corners, marker_ids, _ = aruco.detectMarkers(image, dictionary)
    if marker_ids is None:
        return {}
    return dict(zip(np.ravel(marker_ids).tolist(), np.array(corners, np.float64).reshape(-1, 4, 2), strict=True))


def draw_marker(marker_id: int, dictionary_name: str) -> NDArray[np.uint8]:
    """Return a marker with its black border, at one pixel a bit."""
    aruco = _get_aruco_module()
    dictionary = _get_dictionary(dictionary_name)
    draw = aruco.generateImageMarker if hasattr(aruco, "ArucoDetector") else aruco.drawMarker
    return np.asarray(draw(dictionary, marker_id, dictionary.markerSize + 2), np.uint8)


def _get_dictionary(name: str) -> Any:
    """Return the dictionary of 1000 markers. The smaller ones, such as DICT_4X4_50, are its first entries."""
    aruco = _get_aruco_module()
    return aruco.getPredefinedDictionary(getattr(aruco, f"DICT_{name.upper()}_1000"))


def _get_aruco_module() -> Any:
    if not hasattr(cv2, "aruco"):  # Before 4.7 it is a contrib module, which apt's build has and PyPI's lacks.
        raise InputError(
            f"OpenCV {cv2.__version__} was built without ArUco; install apt's python3-opencv, or 4.7 or later"
        )
    return cv2.aruco
