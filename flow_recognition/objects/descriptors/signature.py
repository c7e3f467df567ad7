"""The signature of a view: its outline and kinetic depth on a polar grid. It contains no brightness."""

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.flow.field import STEPS_PER_CELL, FlowField
from flow_recognition.objects.descriptors.components import ByteMask, fill_holes
from flow_recognition.objects.descriptors.kinetic_depth import compute_kinetic_depth

RING_COUNT = 12
ANGLE_COUNT = 48
_OUTER_RADIUS = 2.2
"""Of the polar grid, in radii of gyration."""
_PATCH_SIZE_PX = 48
_MAX_UNFILTERED_STEP_PX = 1.5
"""Resampling with a longer step needs an anti-aliasing filter."""
_HOLE_WEIGHT = 0.8
"""A hole may be real, or a textureless region in which no motion was detected, so it counts in part."""
_DEPTH_STEPS_PER_UNIT = 50
_DEPTH_ZERO_LEVEL = 128


def _make_polar_map() -> Float32Array:
    """Return the (x, y) of the polar grid's samples within a patch, shape (rings, angles, 2)."""
    radii = (np.arange(RING_COUNT) + 0.5) / RING_COUNT
    angles = np.arange(ANGLE_COUNT) * 2 * np.pi / ANGLE_COUNT
    offsets = np.dstack([np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))])
    return np.asarray((_PATCH_SIZE_PX - 1) / 2 + _PATCH_SIZE_PX / 2 * offsets, np.float32)


_POLAR_MAP = _make_polar_map()


def compute_signature(field: FlowField, outline: ByteMask) -> tuple[Float32Array, Float32Array]:
    """Return the outline (0 to 1) and the kinetic depth about the object's centroid, each of shape (rings, angles).

    The grid extends to a fixed multiple of the radius of gyration, so the signature is scale-invariant, and a rotation
    in the image plane is a cyclic shift along the angles.

    Args:
        field: The flow.
        outline: The object's mask, at two pixels a cell.
    """
    left_px, top_px, width_px, height_px = cv2.boundingRect(outline)
    rows = slice(top_px // 2, (top_px + height_px + 1) // 2)
    columns = slice(left_px // 2, (left_px + width_px + 1) // 2)
    cropped_outline = outline[2 * rows.start : 2 * rows.stop, 2 * columns.start : 2 * columns.stop]
    occupancy = np.where(cropped_outline, np.float32(1), fill_holes(cropped_outline) * np.float32(_HOLE_WEIGHT / 255))
    centroid, radius_px = locate_mass(occupancy)

    vectors = np.zeros((*field.grid_shape, 2), np.int16)
    vectors[field.grid_slices] = field.vectors
    is_valid = (cropped_outline[::2, ::2] & field.to_dense_mask()[rows, columns]) > 0
    depth = compute_kinetic_depth(vectors[rows, columns] * np.float32(1 / STEPS_PER_CELL), is_valid)
    return sample_polar(occupancy, centroid, radius_px), sample_polar(depth, (centroid - 0.5) / 2, radius_px / 2)


def locate_mass(occupancy: Float32Array) -> tuple[NDArray[np.float64], float]:
    """Return the centroid (x, y) of ``occupancy`` and its radius of gyration, in pixels."""
    # The padding keeps OpenCV from reading an array of two columns as a list of points.
    moments = cv2.moments(cv2.copyMakeBorder(occupancy, 0, 0, 0, 2, cv2.BORDER_CONSTANT))
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return centroid, float(np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"]))


def quantize_signature(outline: Float32Array, depth: Float32Array) -> NDArray[np.uint8]:
    """Return a signature as a descriptor of bytes, shape (2, rings, angles)."""
    return np.asarray(np.rint([255 * outline, _DEPTH_ZERO_LEVEL + _DEPTH_STEPS_PER_UNIT * depth]), np.uint8)


def dequantize_signature(descriptors: NDArray[np.uint8]) -> tuple[Float32Array, Float32Array]:
    """Return the outlines and the depths of ``descriptors``, shape (..., planes, rings, angles)."""
    levels = descriptors[..., :2, :, :].astype(np.float32)
    outlines = levels[..., 0, :, :] / np.float32(255)
    depths = (levels[..., 1, :, :] - np.float32(_DEPTH_ZERO_LEVEL)) / np.float32(_DEPTH_STEPS_PER_UNIT)
    return outlines, depths


def sample_polar(image: Float32Array, centre: NDArray[np.float64], radius_px: float) -> Float32Array:
    """Return ``image`` sampled on the polar grid about ``centre`` (x, y), for a radius of gyration ``radius_px``."""
    step_px = 2 * _OUTER_RADIUS * radius_px / _PATCH_SIZE_PX
    if step_px > _MAX_UNFILTERED_STEP_PX:
        kernel_size = int(step_px) | 1
        image = np.asarray(cv2.blur(image, (kernel_size, kernel_size), borderType=cv2.BORDER_CONSTANT), np.float32)
    patch_to_image = np.column_stack([np.eye(2) * step_px, centre - step_px * (_PATCH_SIZE_PX - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(image, patch_to_image, (_PATCH_SIZE_PX, _PATCH_SIZE_PX), flags=flags)
    smoothed_patch = cv2.GaussianBlur(patch, (0, 0), 1)
    return np.asarray(cv2.remap(smoothed_patch, _POLAR_MAP, None, cv2.INTER_LINEAR), np.float32)
