"""Perspective correction, so that sweeps from a short distance also match an object that is further away.

From a short distance, the front of a large object is magnified and occludes its sides. The visual hull of the sweeps is
too coarse to serve as a reference itself, but it predicts how each outline and size changes with distance.
"""

from collections.abc import Sequence

import numpy as np

from flow_recognition.objects.descriptors.manifold import compute_outline_distance
from flow_recognition.objects.descriptors.signature import dequantize_signature
from flow_recognition.objects.geometry.optics import SIZE_IN_METRES
from flow_recognition.objects.geometry.sidecar import Sidecar
from flow_recognition.objects.geometry.visual_hull import VisualHull
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.model.silhouette import Silhouette
from flow_recognition.objects.tracking.detection import detect_largest_object
from flow_recognition.objects.training.view_extraction import FAR_DISTANCE_FACTOR, ClipViews, ReferenceView, carve_hulls

_MIN_DIAGONAL_TO_DISTANCE_RATIO = 0.5
"""Of the object. Below it, perspective is negligible."""
_MAX_MISS_FRACTION = 0.12
"""Textureless surfaces are often missing from a silhouette that is computed from flow alone."""
_MAX_HULL_OUTLINE_DISTANCE = 0.02
"""The squared distance between a view and the hull's rendering, beyond which the view is not corrected."""


def correct_perspective(clips: Sequence[ClipViews]) -> list[ReferenceView]:
    """Return the views of all clips, with every second close-range sweep converted to a far one."""
    corrected_views: dict[str, list[ReferenceView]] = {}
    close_clips = [clip for clip in clips if _needs_correction(clip.sidecar)]
    for hull, sweeps in carve_hulls(close_clips, _MAX_MISS_FRACTION):
        renderings: dict[int, tuple[ObjectView, ObjectView] | None] = {}
        for sidecar, clip in sweeps[1::2]:
            if sidecar.view not in renderings:
                renderings[sidecar.view] = _render_near_and_far(hull, sidecar)
            near_and_far = renderings[sidecar.view]
            if near_and_far:
                corrected_views[clip.views[0].clip_name] = [_correct_view(view, *near_and_far) for view in clip.views]
    views = []
    for clip in clips:
        if clip.views:
            views += corrected_views.get(clip.views[0].clip_name, clip.views)
    return views


def _needs_correction(sidecar: Sidecar | None) -> bool:
    """Return whether a sweep is at close range. Sweeps over a table get `synthesize_hull_views` instead."""
    if sidecar is None or sidecar.table is not None:
        return False
    return bool(np.linalg.norm(sidecar.volume.size) > _MIN_DIAGONAL_TO_DISTANCE_RATIO * sidecar.distance)


def _render_near_and_far(hull: VisualHull, sidecar: Sidecar) -> tuple[ObjectView, ObjectView] | None:
    """Return the hull's views from the sweep's distance and from further away, or None if either is too small."""
    views = []
    for distance_factor in (1, FAR_DISTANCE_FACTOR):
        field, optics = hull.render_view(sidecar.direction, distance_factor * sidecar.distance)
        detection = detect_largest_object(field, Silhouette, optics, remove_arms=False)
        if detection is None:
            return None
        views.append(detection.view)
    return views[0], views[1]


def _correct_view(view: ReferenceView, near: ObjectView, far: ObjectView) -> ReferenceView:
    """Return ``view`` with the difference between the hull's ``far`` and ``near`` view added."""
    outline, _ = dequantize_signature(view.descriptor)
    hull_outline, _ = dequantize_signature(near.descriptor)
    if compute_outline_distance(outline, hull_outline) > _MAX_HULL_OUTLINE_DISTANCE:
        return view
    descriptor = view.descriptor.copy()
    descriptor[0] = (descriptor[0].astype(np.int16) + far.descriptor[0] - near.descriptor[0]).clip(0, 255)
    log_size_change = far.log_sizes[SIZE_IN_METRES] - near.log_sizes[SIZE_IN_METRES]
    return view._replace(descriptor=descriptor, log_sizes=view.log_sizes + log_size_change)
