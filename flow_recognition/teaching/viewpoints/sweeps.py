"""The viewsphere and its sweeps.

The viewsphere is a set of equal-area camera directions around an object (Arbel 2000, section 4.1). A sweep is a short
camera motion at one of these views: one of the paper's two arcs (section 2), or one of two translations. An arc's flow
shows depth relative to the object's centre and vanishes there. A translation's flow shows the silhouette.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flow_recognition.teaching.viewpoints.poses import Pose, compute_look_at_pose, make_rotation, make_translation

DEFAULT_VIEW_COUNT = 92
_GOLDEN_ANGLE_RAD = np.pi * (3 - np.sqrt(5))

SWEEP_FRAME_RATE_HZ = 15.0
"""Frame rate of a rendered sweep, in hertz."""
ARC_STEP_RAD = np.radians(3)
"""Camera rotation per frame of a rendered arc."""
SLIDE_STEP_PX = 5.0
"""Image motion of the object per frame of a rendered translation."""
SWEEP_HALF_ANGLE_RAD = np.radians(8)
"""Half of the angle, seen from the object, that an arm's camera covers at constant speed, in radians."""
FRAMES_PER_SWEEP = 5
"""Number of frames stored from an arm's sweep, evenly spaced over the constant-speed interval."""

# Directions in the optical frame.
_RIGHT = np.array([1.0, 0.0, 0.0])
_UP = np.array([0.0, -1.0, 0.0])
_FORWARD = np.array([0.0, 0.0, 1.0])
_DIRECTION_BY_KIND = {"arc_across": _RIGHT, "arc_up": _UP, "slide_across": _RIGHT, "slide_up": _UP}
SWEEP_KINDS = tuple(_DIRECTION_BY_KIND)
"""The sweep kinds, as they appear in file names and sidecars."""


def compute_view_directions(view_count: int = DEFAULT_VIEW_COUNT) -> NDArray[np.float64]:
    """Return unit vectors from the object towards the camera, shape (view_count, 3), in order of decreasing z.

    They form a Fibonacci lattice: bands of equal height have equal area, so every band gets one direction, a golden
    angle from the previous one. This works for any count and puts no view on a pole, where "upright" is undefined.
    """
    indices = np.arange(view_count)
    heights = 1 - (2 * indices + 1) / view_count
    radii = np.sqrt(1 - heights**2)
    azimuths = indices * _GOLDEN_ANGLE_RAD
    return np.column_stack([radii * np.cos(azimuths), radii * np.sin(azimuths), heights])


@dataclass(frozen=True, eq=False)
class Sweep:
    """A constant-speed camera motion through one view.

    Attributes:
        view_index: Index on the viewsphere.
        kind: One of `SWEEP_KINDS`.
        midpoint_pose: Camera pose at the midpoint, upright and aimed at the object.
        distance: From the midpoint to the object's centre, in metres.
        speed: Of the camera along its path, in metres per second.
    """

    view_index: int
    kind: str
    midpoint_pose: Pose
    distance: float
    speed: float

    @property
    def name(self) -> str:
        """The unique name, such as `003_arc_up`."""
        return _format_sweep_name(self.view_index, self.kind)

    def compute_pose(self, time: float) -> Pose:
        """Return the camera pose in the object's frame, `time` seconds after the midpoint."""
        displacement = self.speed * time * _DIRECTION_BY_KIND[self.kind]
        if self.kind.startswith("slide"):
            return self.midpoint_pose @ make_translation(displacement)
        # A great circle without roll about the optical axis: a circle of latitude would spin the image near a pole.
        pivot = self.distance * _FORWARD
        rotation = make_rotation(np.cross(displacement, _FORWARD) / self.distance)
        return self.midpoint_pose @ make_translation(pivot) @ rotation @ make_translation(-pivot)

    def compute_poses(self, stamps: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the camera pose at every stamp, shape (n, 4, 4), for a sweep from the first stamp to the last."""
        midpoint_stamp = (stamps[0] + stamps[-1]) / 2
        return np.array([self.compute_pose(time) for time in stamps - midpoint_stamp])


def plan_sweeps(
    centre: ArrayLike, distance: float, focal_length_px: float, view_count: int = DEFAULT_VIEW_COUNT
) -> list[Sweep]:
    """Return a sweep of every kind at every view, for rendering.

    Args:
        centre: The object's centre, shape (3,).
        distance: From the camera to `centre`, in metres.
        focal_length_px: The focal length, in pixels.
        view_count: The number of directions on the viewsphere.
    """
    arc_speed = ARC_STEP_RAD * distance * SWEEP_FRAME_RATE_HZ
    slide_speed = SLIDE_STEP_PX / focal_length_px * distance * SWEEP_FRAME_RATE_HZ
    sweeps = []
    for view_index, direction in enumerate(compute_view_directions(view_count)):
        midpoint_pose = compute_look_at_pose(centre, direction, distance)
        for kind in SWEEP_KINDS:
            speed = slide_speed if kind.startswith("slide") else arc_speed
            sweeps.append(Sweep(view_index, kind, midpoint_pose, distance, speed))
    return sweeps


def get_sweep_names(view_index: int) -> list[str]:
    """Return the names of a view's sweeps, in the order of `SWEEP_KINDS`."""
    return [_format_sweep_name(view_index, kind) for kind in SWEEP_KINDS]


def _format_sweep_name(view_index: int, kind: str) -> str:
    return f"{view_index:03d}_{kind}"
