"""Detection of the moving objects in one flow field."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.common.box import Box
from flow_recognition.flow.field import STEPS_PER_CELL, FlowField
from flow_recognition.objects.descriptors.components import (
    ByteMask,
    find_components,
)
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.method import LikelihoodModel, ObjectView, measure_view

_MAX_HELD_AREA_FRACTION = 0.8
"""An object is taken to be hand-held if it covers less than this fraction of its connected component."""
_BORDER_MARGIN_FRACTION = 0.1
"""A component within this fraction of the image height from the border may include an arm.

A textureless sleeve shows no motion along its length, so its mask may end before the border.
"""


@dataclass(frozen=True)
class Detection:
    """One object in one frame. Only ``view`` is undistorted; the rest refers to the source image.

    Attributes:
        outline: Its mask, at two pixels a cell.
        box: Its bounding box.
        area: Its area, in square pixels of the source image.
        displacement: Its mean flow (dx, dy) since the previous frame, in source pixels.
        view: Its descriptor and size.
    """

    outline: ByteMask
    box: Box
    area: float
    displacement: Float64Array
    view: ObjectView


def detect_objects(
    field: FlowField, method: type[LikelihoodModel], optics: Optics, remove_arms: bool = True
) -> Iterator[Detection]:
    """Yield one detection for each connected component of the motion mask, largest first. An empty hand gives none.

    Args:
        field: The flow, with its silhouette.
        method: Computes the descriptors.
        optics: Gives the objects' sizes, and removes lens distortion.
        remove_arms: Whether an arm may hold an object.
    """
    source_px_per_mask_px = field.cell / 2
    for outline, is_hand_held in find_outlines(field, remove_arms and method.removes_arms):
        view = measure_view(field, outline, method, optics, is_hand_held)
        if view is None:
            continue
        left, top, width, height = (source_px_per_mask_px * value for value in cv2.boundingRect(outline))
        box = Box(left + width / 2, top + height / 2, width, height)
        area = cv2.countNonZero(outline) * source_px_per_mask_px**2
        yield Detection(outline, box, area, _compute_mean_displacement(field, outline), view)


def detect_largest_object(
    field: FlowField, method: type[LikelihoodModel], optics: Optics, remove_arms: bool = True
) -> Detection | None:
    """Return the first result of `detect_objects` with its view refined, if any, for a clip that shows one object."""
    detection = next(detect_objects(field, method, optics, remove_arms), None)
    if detection is None:
        return None
    view = method.refine_view(detection.view, field, detection.outline, optics, is_isolated=not remove_arms)
    return replace(detection, view=view) if view else None


def find_outlines(field: FlowField, remove_arms: bool) -> Iterator[tuple[ByteMask, bool]]:
    """Yield each object's mask, and whether an arm was removed from it."""
    if field.silhouette is None:
        return
    for component in find_components(field.silhouette):
        without_arm = component
        if remove_arms and field.subject is not None and _is_near_border(component):
            without_arm = field.subject & component
        if cv2.countNonZero(without_arm) >= _MAX_HELD_AREA_FRACTION * cv2.countNonZero(component):
            yield component, False
            continue
        held_components = find_components(without_arm)
        if held_components:
            yield held_components[0], True


def _is_near_border(component: ByteMask) -> bool:
    image_height, image_width = component.shape
    left, top, width, height = cv2.boundingRect(component)
    border_distance = min(left, top, image_width - left - width, image_height - top - height)
    return bool(border_distance < _BORDER_MARGIN_FRACTION * image_height)


def _compute_mean_displacement(field: FlowField, outline: ByteMask) -> Float64Array:
    """Return the mean flow within ``outline``, as (dx, dy), in source pixels."""
    if not field.mask.size:
        return np.zeros(2)
    valid_cells = np.bitwise_and(outline[::2, ::2][field.grid_slices], field.mask)
    dx, dy, *_ = cv2.mean(field.vectors, valid_cells)
    source_px_per_step = field.cell / STEPS_PER_CELL
    return np.array([dx * source_px_per_step, dy * source_px_per_step])
