"""Projects the ground truth of a scene into its images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from tools.corpus.scene import Activity, CameraPath

MIN_DEPTH_M = 0.02
PROBE_TOLERANCE_M = 0.25  # A probe point lies inside its limb, behind the visible surface.


@dataclass(frozen=True)
class Annotation:
    """An `Activity` in pixels. The centre of the first pixel is (0, 0).

    Attributes:
        boxes: Shape (frames, 4): centre x, centre y, width and height, not clipped; NaN behind the camera.
        visible_fractions: Shape (frames,): the fraction of probe points inside the image and not occluded.
        hand: Shape (frames, 3, 2).
    """

    label: str
    phases: Float64Array
    boxes: Float64Array
    visible_fractions: Float64Array
    hand: Float64Array | None
    hand_shapes: NDArray[Any] | None


def compute_projections(camera: CameraPath) -> Float64Array:
    """Return the matrices, shape (frames, 3, 3), from world offsets to homogeneous pixel coordinates."""
    width, height = camera.size
    focal_length = height / 2 / np.tan(np.radians(camera.vertical_fov_deg) / 2)
    intrinsics = np.array([[focal_length, 0, (width - 1) / 2], [0, focal_length, (height - 1) / 2], [0, 0, 1]])
    return np.asarray(intrinsics @ np.swapaxes(camera.rotations, -1, -2))


def project_points(camera: CameraPath, points: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the pixels (frames, points, 2), NaN behind the camera, and the depths (frames, points) of `points`."""
    homogeneous = (points - camera.positions[:, None]) @ np.swapaxes(compute_projections(camera), -1, -2)
    depths = np.where(homogeneous[..., 2] > MIN_DEPTH_M, homogeneous[..., 2], np.nan)
    return homogeneous[..., :2] / depths[..., None], depths


def annotate_activity(activity: Activity, camera: CameraPath, z_buffers: NDArray[Any]) -> Annotation:
    """Return the annotation of `activity`, given the inverse depths of shape (frames, rows, columns)."""
    corners, _ = project_points(camera, activity.box_points)
    low = corners.min(axis=1)
    high = corners.max(axis=1)
    probes, depths = project_points(camera, activity.probe_points)
    probes = np.rint(probes)
    is_inside = ((probes >= 0) & (probes < camera.size)).all(axis=-1)
    pixels = np.where(is_inside[..., None], probes, 0).astype(int)
    inverse_depths = z_buffers[np.arange(len(pixels))[:, None], pixels[..., 1], pixels[..., 0]]
    is_visible = is_inside & ((depths - PROBE_TOLERANCE_M) * inverse_depths <= 1)
    return Annotation(
        label=activity.label,
        phases=activity.phases,
        boxes=np.concatenate([(low + high) / 2, high - low], axis=1),
        visible_fractions=is_visible.mean(axis=1),
        hand=None if activity.hand is None else project_points(camera, activity.hand)[0],
        hand_shapes=activity.hand_shapes,
    )
