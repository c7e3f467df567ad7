"""The work cell as a rig file describes it, in metres and radians. Poses are in the `base_link` frame unless stated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flow_recognition.errors import InputError
from flow_recognition.teaching.viewpoints.poses import Pose, make_rotation, make_translation

Vector = NDArray[np.float64]
Interval = tuple[float, float]
ShapeKind = Literal["box", "cylinder", "sphere"]
_MAX_TABLE_PENETRATION_M = 0.002
"""Allows for a rounded half height in `object.centre_m`."""


@dataclass(frozen=True, eq=False)
class Shape:
    """A collision primitive.

    Attributes:
        size: Side lengths of its bounding box. A cylinder's axis is z.
        link: The frame of `pose`, for a part of the tool.
    """

    name: str
    kind: ShapeKind
    size: Vector
    pose: Pose
    link: str | None = None


@dataclass(frozen=True)
class JointSpec:
    """A joint's entry in the rig file, in radians, or in metres for a prismatic joint.

    Attributes:
        max_velocity: A limit below the URDF's, if any.
        home_position: Where `plan` and the simulated arm start. The trainer starts from the measured position.
    """

    name: str
    position_range: Interval
    max_acceleration: float
    max_velocity: float | None
    home_position: float
    is_prismatic: bool = False

    def format_position(self, position: float) -> str:
        """Return a position or a distance in the rig file's unit, such as `12.5 degrees`."""
        return f"{position:.5g} m" if self.is_prismatic else f"{np.degrees(position):.5g} degrees"


@dataclass(frozen=True)
class JointTolerance:
    """Position tolerances of one joint, in radians or metres. `goal <= start <= path`.

    Attributes:
        start: Maximum distance of the measured position from a trajectory's first point or the controller's state.
        path: Maximum following error during a trajectory. It is also sent to the controller.
        goal: Maximum final error.
    """

    start: float
    path: float
    goal: float


DEFAULT_REVOLUTE_TOLERANCE = JointTolerance(start=0.01, path=0.05, goal=0.01)


@dataclass(frozen=True)
class Tolerances:
    """Position tolerances in the joint's unit (radians or metres). An unlisted joint has the revolute default."""

    by_joint: Mapping[str, JointTolerance]

    def get_start(self, joint_name: str) -> float:
        """Return the maximum distance of the measured position from the first point or the controller's state."""
        return self.by_joint.get(joint_name, DEFAULT_REVOLUTE_TOLERANCE).start

    def get_path(self, joint_name: str) -> float:
        """Return the maximum following error."""
        return self.by_joint.get(joint_name, DEFAULT_REVOLUTE_TOLERANCE).path

    def get_goal(self, joint_name: str) -> float:
        """Return the maximum final error."""
        return self.by_joint.get(joint_name, DEFAULT_REVOLUTE_TOLERANCE).goal


@dataclass(frozen=True, eq=False)
class CameraMount:
    """The camera's optical frame: either a `pose` relative to `link`, or a `frame` that is rigid with `link`."""

    link: str
    pose: Pose | None
    frame: str | None


@dataclass(frozen=True)
class Table:
    """The height of the table top and its extent along x and y."""

    height: float
    x_range: Interval
    y_range: Interval


@dataclass(frozen=True)
class Turntable:
    """A turntable under the object's centre. A positive joint velocity is anticlockwise, seen from above."""

    action_name: str
    joint: JointSpec
    diameter: float


@dataclass(frozen=True, eq=False)
class Rig:
    """The contents of a rig file. Construction raises `InputError` if the values contradict each other.

    Attributes:
        path: The rig file.
        package_directories: Directories that contain the packages of `package://` meshes.
        action_name: The arm controller's `FollowJointTrajectory` action.
        allowed_collision_pairs: Pairs of body names that are never checked against each other.
        camera_shapes: In the optical frame.
        object_centre: Of the object's bounding box.
        object_size: Side lengths of the object's bounding box.
        clearance: The minimum distance between bodies.
        camera_distance: The nominal distance from the camera to the object's centre.
        camera_distance_range: The distances to try for a view that is unreachable at the nominal one.
        view_count: The number of directions on the whole viewsphere.
        speed_fraction: The fraction of the joint velocity and acceleration limits that trajectories may use.
        max_tool_speed: The Cartesian speed limit of every point of the camera and the tool, in metres per second.
    """

    path: Path
    urdf_path: Path | None
    package_directories: tuple[Path, ...]
    action_name: str
    base_link: str
    joints: tuple[JointSpec, ...]
    allowed_collision_pairs: tuple[tuple[str, str], ...]
    mount: CameraMount
    camera_shapes: tuple[Shape, ...]
    tool_shapes: tuple[Shape, ...]
    table: Table
    obstacles: tuple[Shape, ...]
    object_centre: Vector
    object_size: Vector
    clearance: float
    camera_distance: float
    camera_distance_range: Interval
    turntable: Turntable | None
    view_count: int
    speed_fraction: float
    max_tool_speed: float
    tolerances: Tolerances

    def __post_init__(self) -> None:
        if not 0 < self.speed_fraction <= 1:
            raise InputError(
                f"{self.path}: speed is a fraction of the limits, above 0 and up to 1, not {self.speed_fraction:g}"
            )
        self._validate_object_position()
        self._validate_camera_distance()

    @property
    def object_bottom_height(self) -> float:
        """The z coordinate of the surface that supports the object."""
        return float(self.object_centre[2] - self.object_size[2] / 2)

    @property
    def home_positions(self) -> dict[str, float]:
        """The home position of every joint, including the turntable's."""
        joints = (*self.joints, self.turntable.joint) if self.turntable else self.joints
        return {joint.name: joint.home_position for joint in joints}

    def compute_object_pose(self, turntable_angle: float) -> Pose:
        """Return the object's frame with the turntable at `turntable_angle`."""
        return make_translation(self.object_centre) @ make_rotation([0, 0, turntable_angle])

    def is_above_table(self, direction: Vector, distance: float) -> bool:
        """Return whether a camera at `distance` along `direction` from the object is above the table top."""
        return bool(self.object_centre[2] + distance * direction[2] > self.table.height)

    def with_object_size(self, size: ArrayLike) -> "Rig":
        """Return a copy with an object of `size` that stands at the same position."""
        size = np.array(size, np.float64)
        centre = np.array([*self.object_centre[:2], self.object_bottom_height + size[2] / 2])
        return replace(self, object_size=size, object_centre=centre)

    def with_mount_pose(self, pose: Pose) -> "Rig":
        """Return a copy with the `pose` of `mount.frame` relative to `mount.link`, as TF gives it."""
        return replace(self, mount=replace(self.mount, pose=pose))

    def _validate_object_position(self) -> None:
        penetration = self.table.height - self.object_bottom_height
        if penetration > _MAX_TABLE_PENETRATION_M:
            raise InputError(
                f"{self.path}: object.centre_m and object.size_m put the object {1000 * penetration:.0f} mm into the "
                f"table; standing on it, its centre is at z = {self.table.height + self.object_size[2] / 2:g}"
            )
        table_ranges = (self.table.x_range, self.table.y_range)
        for axis, coordinate, (lower, upper) in zip("xy", self.object_centre[:2], table_ranges, strict=True):
            if not lower <= coordinate <= upper:
                raise InputError(
                    f"{self.path}: object.centre_m is not over the table: {axis} = {coordinate:g} is outside "
                    f"table.{axis}_m [{lower:g}, {upper:g}]"
                )

    def _validate_camera_distance(self) -> None:
        lower, upper = self.camera_distance_range
        if not lower <= self.camera_distance <= upper:
            raise InputError(
                f"{self.path}: camera.distance_m {self.camera_distance:g} is outside camera.distance_range_m "
                f"[{lower:g}, {upper:g}]"
            )
        min_distance = self.object_size.min() / 2 + self.clearance
        if self.camera_distance <= min_distance:
            raise InputError(
                f"{self.path}: camera.distance_m {self.camera_distance:g} puts the camera inside the object; "
                f"it must exceed {min_distance:g}, from object.size_m and clearance_m"
            )
