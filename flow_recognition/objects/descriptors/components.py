"""Connected components of the motion mask, which are the candidate objects."""

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.morphology import create_square_kernel, fill_contours, find_outer_contours

ByteMask = NDArray[np.uint8]
"""255 on the foreground, and 0 elsewhere."""

MAX_COMPONENTS = 8
_MAX_GAP_PX = 9
"""Regions that are closer than this form one component."""
_MIN_AREA_PX = 40


def find_components(silhouette: ByteMask) -> list[ByteMask]:
    """Return the masks of up to `MAX_COMPONENTS` connected components of ``silhouette``, largest first."""
    dilated = cv2.dilate(silhouette, create_square_kernel(_MAX_GAP_PX))
    contours = sorted(find_outer_contours(dilated), key=cv2.contourArea, reverse=True)
    components = (silhouette & fill_contours([contour], silhouette.shape) for contour in contours[:MAX_COMPONENTS])
    return [component for component in components if is_large_enough(component)]


def is_large_enough(mask: ByteMask) -> bool:
    """Return whether ``mask`` has enough pixels to describe a shape."""
    return cv2.countNonZero(mask) >= _MIN_AREA_PX


def compute_gyration_radius(mask: ByteMask) -> float:
    """Return the radius of gyration of ``mask`` with its holes filled, in pixels."""
    left, top, width, height = cv2.boundingRect(mask)
    moments = cv2.moments(fill_holes(mask[top : top + height, left : left + width]), True)
    return float(np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"]))


def fill_holes(mask: ByteMask) -> ByteMask:
    """Return ``mask`` with everything inside its outer contours set."""
    return fill_contours(find_outer_contours(mask), mask.shape)
