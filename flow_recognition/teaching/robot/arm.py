"""The kinematic chain from the base to the camera, and its joint limits."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.teaching.robot.dependencies import pinocchio
from flow_recognition.teaching.robot.rig import Interval, JointSpec, Rig
from flow_recognition.teaching.robot.urdf import UrdfModel
from flow_recognition.teaching.viewpoints.poses import Pose

JointPositions = Mapping[str, float]
"""Positions by joint name, as on `joint_states`. Joints outside the rig are ignored."""


@dataclass(frozen=True, eq=False)
class JointLimits:
    """The limits of one controller's joints: the stricter of the rig's and the URDF's, scaled by the rig's `speed`."""

    joints: tuple[JointSpec, ...]
    lower: Float64Array
    upper: Float64Array
    velocity: Float64Array
    acceleration: Float64Array

    @classmethod
    def from_joints(
        cls, joints: Sequence[JointSpec], ranges: Sequence[Interval], velocities: Sequence[float], speed_fraction: float
    ) -> "JointLimits":
        """Return limits with `velocities` and the joints' accelerations scaled by `speed_fraction`."""
        lower, upper = np.transpose(ranges)
        accelerations = np.array([joint.max_acceleration for joint in joints])
        return cls(tuple(joints), lower, upper, speed_fraction * np.array(velocities), speed_fraction * accelerations)

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joint names, in the order of the arrays."""
        return tuple(joint.name for joint in self.joints)

    def to_vector(self, positions: JointPositions) -> Float64Array:
        """Return the positions of these joints as an array. Raises `InputError` if one is missing or not finite."""
        for name in self.joint_names:
            if name not in positions or not np.isfinite(positions[name]):
                raise InputError(f"the position of joint {name} is {positions.get(name, 'missing')}")
        return np.array([positions[name] for name in self.joint_names], np.float64)

    def find_range_violation(self, min_positions: Float64Array, max_positions: Float64Array) -> "RangeViolation | None":
        """Return the first joint whose interval [min_positions, max_positions] exceeds its range, if any."""
        for index, joint in enumerate(self.joints):
            allowed_range = (self.lower[index], self.upper[index])
            if min_positions[index] < self.lower[index]:
                return RangeViolation(joint, min_positions[index], allowed_range)
            if max_positions[index] > self.upper[index]:
                return RangeViolation(joint, max_positions[index], allowed_range)
        return None


@dataclass(frozen=True)
class RangeViolation:
    """A joint position outside its allowed range."""

    joint: JointSpec
    position: float
    allowed_range: Interval

    def __str__(self) -> str:
        position, lower, upper = map(self.joint.format_position, (self.position, *self.allowed_range))
        return f"{self.joint.name} at {position}, outside its range of {lower} to {upper}"


def is_tf_required(rig: Rig, urdf_text: str | None = None) -> bool:
    """Return whether the camera's mount is in neither the rig file nor the URDF, so that it must come from TF."""
    return rig.mount.pose is None and rig.mount.frame not in UrdfModel(rig, urdf_text).link_names


class Arm:
    """The serial chain of a rig, checked against its URDF.

    Attributes:
        chain_joint_ids: The joints of `urdf.model` that carry the camera, starting at the base.
        limits: Of the chain's joints.
        turntable_limits: The limits of the turntable's joint, if the rig has one.
        joint_names: Of the chain.
        all_joint_names: Of the chain and the turntable.
        root_pose: The URDF's root in the base frame.
        mount_pose: The optical frame in the last joint's frame.
        model: The Pinocchio model of the chain alone, in the base frame.
    """

    def __init__(self, rig: Rig, urdf_text: str | None = None) -> None:
        """Build the chain from `urdf_text`, or from the rig's URDF file. Raises `InputError` if they do not match."""
        self.rig = rig
        self.urdf = UrdfModel(rig, urdf_text)
        full_model = self.urdf.model
        base_frame = self.urdf.get_link_frame(rig.base_link, "arm.base_link")
        mount_link_frame = self.urdf.get_link_frame(rig.mount.link, "camera.mount.link")
        if base_frame.parentJoint:
            raise InputError(
                f"{rig.path}: arm.base_link: {rig.base_link} moves with joint "
                f"{full_model.names[base_frame.parentJoint]}; name a link that is fixed relative to the table"
            )
        self.chain_joint_ids: list[int] = list(full_model.supports[mount_link_frame.parentJoint])[1:]
        self.limits = self._build_limits([full_model.names[joint_id] for joint_id in self.chain_joint_ids])
        self.joint_names = self.limits.joint_names
        self.turntable_limits = _build_turntable_limits(rig)
        self.all_joint_names = self.joint_names + (self.turntable_limits.joint_names if self.turntable_limits else ())
        self.root_pose: Pose = base_frame.placement.inverse().homogeneous
        self.mount_pose = self._resolve_mount_pose(mount_link_frame)
        locked_ids = [joint_id for joint_id in range(1, full_model.njoints) if joint_id not in self.chain_joint_ids]
        self.model: Any = pinocchio.buildReducedModel(full_model, locked_ids, pinocchio.neutral(full_model))
        self.model.jointPlacements[1] = pinocchio.SE3(self.root_pose) * self.model.jointPlacements[1]

    @property
    def joint_count(self) -> int:
        """The number of joints in the chain, which is also the last joint's id in `model`."""
        return len(self.chain_joint_ids)

    def with_object_centre(self, centre: Float64Array) -> "Arm":
        """Return a shallow copy whose rig has the object at `centre`."""
        arm = copy(self)
        arm.rig = replace(self.rig, object_centre=centre)
        return arm

    def get_turntable_angle(self, positions: JointPositions) -> float:
        """Return the turntable's position, or 0 for a rig without one."""
        return float(self.turntable_limits.to_vector(positions)[0]) if self.turntable_limits else 0.0

    def compute_camera_pose_in_base(self, positions: JointPositions) -> Pose:
        """Return the optical frame in the base frame."""
        data = self.model.createData()  # Not shared, because a node calls this from several threads.
        pinocchio.forwardKinematics(self.model, data, self.limits.to_vector(positions))
        return np.asarray(data.oMi[self.joint_count].homogeneous @ self.mount_pose)

    def compute_joint_poses(self, positions: JointPositions) -> list[Pose]:
        """Return the frames of `model` in the base frame, by joint id. The first is the identity."""
        data = self.model.createData()
        pinocchio.forwardKinematics(self.model, data, self.limits.to_vector(positions))
        return [placement.homogeneous for placement in data.oMi]

    def compute_object_pose(self, positions: JointPositions) -> Pose:
        """Return the object's frame in the base frame. It is at the object's centre and rotates with the turntable."""
        return self.rig.compute_object_pose(self.get_turntable_angle(positions))

    def compute_camera_pose_in_object(self, positions: JointPositions) -> Pose:
        """Return the optical frame in the object's frame."""
        base_in_object = np.linalg.inv(self.compute_object_pose(positions))
        return np.asarray(base_in_object @ self.compute_camera_pose_in_base(positions), np.float64)

    def _resolve_mount_pose(self, mount_link_frame: Any) -> Pose:
        mount = self.rig.mount
        if mount.pose is not None:
            return np.asarray(mount_link_frame.placement.homogeneous @ mount.pose)
        error_prefix = f"{self.rig.path}: camera.mount.frame"
        if mount.frame not in self.urdf.link_names:
            raise InputError(
                f"{error_prefix}: {mount.frame} is not a link of {self.urdf.name}, so its pose is only on TF. "
                f"Give the pose instead, from: ros2 run tf2_ros tf2_echo {mount.link} {mount.frame}"
            )
        optical_frame = self.urdf.get_link_frame(mount.frame, "camera.mount.frame")
        if optical_frame.parentJoint != mount_link_frame.parentJoint:
            raise InputError(f"{error_prefix}: {mount.frame} is not rigid with {mount.link}")
        return np.asarray(optical_frame.placement.homogeneous)

    def _build_limits(self, chain_names: list[str]) -> JointLimits:
        rig = self.rig
        joints_by_name = {joint.name: joint for joint in rig.joints}
        mismatched_names = sorted(joints_by_name.keys() ^ set(chain_names))
        if mismatched_names:
            raise InputError(
                f"{rig.path}: arm.joints must be the joints that carry {rig.mount.link} in {self.urdf.name}, which "
                f"are {', '.join(chain_names) or 'none'}; they differ in {', '.join(mismatched_names)}"
            )
        joints = [joints_by_name[name] for name in chain_names]
        for joint in joints:
            self._validate_joint_type(joint)
        ranges = [self._intersect_ranges(joint) for joint in joints]
        velocities = [self._select_velocity_limit(joint) for joint in joints]
        return JointLimits.from_joints(joints, ranges, velocities, rig.speed_fraction)

    def _validate_joint_type(self, joint: JointSpec) -> None:
        if self.urdf.is_mimic(joint.name):
            raise self._make_joint_error(joint, "is a mimic joint, which is not supported between base and camera")
        if joint.is_prismatic != self.urdf.is_prismatic(joint.name):
            cause = "is revolute: its keys end in _deg" if joint.is_prismatic else "is prismatic: its keys end in _m"
            raise self._make_joint_error(joint, cause)

    def _intersect_ranges(self, joint: JointSpec) -> Interval:
        urdf_lower, urdf_upper = self.urdf.get_position_limits(joint.name)
        lower = max(urdf_lower, joint.position_range[0])
        upper = min(urdf_upper, joint.position_range[1])
        if lower >= upper:
            raise self._make_joint_error(
                joint,
                f"has a range outside the limits in {self.urdf.name}, which are "
                f"{joint.format_position(urdf_lower)} to {joint.format_position(urdf_upper)}; correct one of them",
            )
        return lower, upper

    def _select_velocity_limit(self, joint: JointSpec) -> float:
        candidates = (self.urdf.get_velocity_limit(joint.name), joint.max_velocity)
        valid_limits = [limit for limit in candidates if limit and 0 < limit < np.inf]
        if not valid_limits:
            key = "velocity_m_s" if joint.is_prismatic else "velocity_deg_s"
            raise self._make_joint_error(joint, f"needs {key}, since {self.urdf.name} gives no velocity limit")
        return min(valid_limits)

    def _make_joint_error(self, joint: JointSpec, cause: str) -> InputError:
        return InputError(f"{self.rig.path}: arm.joints.{joint.name} {cause}")


def _build_turntable_limits(rig: Rig) -> JointLimits | None:
    if rig.turntable is None or rig.turntable.joint.max_velocity is None:
        return None
    joint = rig.turntable.joint
    return JointLimits.from_joints(
        [joint], [joint.position_range], [rig.turntable.joint.max_velocity], rig.speed_fraction
    )


def compute_joint_twist(model: Any, joint_id: int) -> Float64Array:
    """Return the twist of a unit joint velocity in the joint's frame, shape (6,): linear part, then angular part."""
    jacobian = pinocchio.computeJointJacobian(model, model.createData(), pinocchio.neutral(model), joint_id)
    return np.array(jacobian.reshape(6, -1)[:, model.joints[joint_id].idx_v])
