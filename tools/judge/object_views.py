"""Render a procedural object's reference views, from sweeps, and its query views, from clips of it in motion."""

from dataclasses import dataclass

import numpy as np

from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.model.silhouette import Silhouette
from flow_recognition.objects.tracking.detection import detect_largest_object
from flow_recognition.sim.objects.mesh import Mesh
from flow_recognition.sim.objects.renderer import Renderer
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_FRAME_RATE_HZ, SWEEP_KINDS, plan_sweeps
from tools.segmenter.compositing import composite_clip
from tools.segmenter.foregrounds import FOV_DEG, IMAGE_SIZE_PX, render_foreground
from tools.segmenter.meshes import sample_object_mesh

_QUERY_CLIP_COUNT = 10
_QUERY_FRAME_COUNT = 12
_MIN_QUERY_VIEW_COUNT = 4
_FAR_SWEEP_DISTANCE_M = 0.9
_NEAR_SWEEP_DISTANCE_M = 0.45


@dataclass(frozen=True)
class ObjectViews:
    """The measurements of one object.

    Attributes:
        reference_views: One view from each direction of the default viewsphere in which motion was detected.
        query_sequences: The successive views of each clip.
    """

    reference_views: list[ObjectView]
    query_sequences: list[list[ObjectView]]


def render_object_views(seed: int) -> ObjectViews:
    """Return the views of the random object that `seed` generates."""
    rng = np.random.default_rng(seed)
    mesh = sample_object_mesh(rng)
    query_sequences = []
    for _ in range(_QUERY_CLIP_COUNT):
        foreground = render_foreground(rng, mesh, _QUERY_FRAME_COUNT)
        frames, _true_masks = composite_clip(rng, foreground)
        views = _extract_views(frames, Optics(FOV_DEG, foreground.distance_m), remove_arms=True)
        if len(views) >= _MIN_QUERY_VIEW_COUNT:
            query_sequences.append(views[:_QUERY_FRAME_COUNT])
    return ObjectViews(_render_reference_views(rng, mesh), query_sequences)


def _render_reference_views(rng: np.random.Generator, mesh: Mesh) -> list[ObjectView]:
    """Render the first two frames of one sweep per direction, cycling through the kinds of sweep."""
    distance_m = float(rng.choice([_FAR_SWEEP_DISTANCE_M, _NEAR_SWEEP_DISTANCE_M], p=[0.7, 0.3]))
    fov_deg = FOV_DEG * _FAR_SWEEP_DISTANCE_M / distance_m
    views = []
    with Renderer([mesh], fov_deg, IMAGE_SIZE_PX) as renderer:
        for sweep in plan_sweeps(mesh.bounding_box.centre, distance_m, renderer.intrinsics.fx):
            if sweep.kind != SWEEP_KINDS[sweep.view_index % len(SWEEP_KINDS)]:
                continue
            frames = []
            for time_s in (0, 1 / SWEEP_FRAME_RATE_HZ):
                renderer.set_poses([np.linalg.inv(sweep.compute_pose(time_s))])
                frames.append(Frame(renderer.render_image(), time_s))
            views += _extract_views(frames, Optics(fov_deg, distance_m), remove_arms=False)
    return views


def _extract_views(frames: list[Frame], optics: Optics, remove_arms: bool) -> list[ObjectView]:
    """Return the view of the largest object in every frame that has a detection."""
    estimator = FlowEstimator()
    views = []
    for frame in frames:
        detection = detect_largest_object(estimator.update(frame), Silhouette, optics, remove_arms)
        if detection:
            views.append(detection.view)
    return views
