"""The transforms between the links of an arm, as ``robot_state_publisher`` would put them on TF."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flow_recognition.teaching.robot.arm import Arm, JointPositions
from flow_recognition.teaching.robot.dependencies import pinocchio
from flow_recognition.teaching.viewpoints.poses import Pose


class LinkTransform(NamedTuple):
    """The `pose` of the frame `child` in the frame `parent`."""

    parent: str
    child: str
    pose: Pose


def compute_joint_transforms(arm: Arm, positions: JointPositions) -> list[LinkTransform]:
    """Return the transforms across the URDF's joints that the rig moves."""
    joint_names = [name for name in arm.all_joint_names if arm.urdf.model.existJointName(name)]
    return _compute_transforms(arm, positions, joint_names)


def compute_static_transforms(arm: Arm, camera_frame: str) -> list[LinkTransform]:
    """Return the transforms across all other joints, such as a finger's at zero, and that of the optical frame."""
    positions = arm.rig.home_positions
    joint_names = [name for name in arm.urdf.list_joint_links() if name not in arm.all_joint_names]
    transforms = _compute_transforms(arm, positions, joint_names)
    if camera_frame not in arm.urdf.link_names:
        mount_link = arm.rig.mount.link
        link_pose = arm.urdf.get_link_frame(mount_link, "camera.mount.link").placement.homogeneous
        transforms.append(LinkTransform(mount_link, camera_frame, np.linalg.inv(link_pose) @ arm.mount_pose))
    return transforms


def _compute_transforms(arm: Arm, positions: JointPositions, joint_names: Iterable[str]) -> list[LinkTransform]:
    model = arm.urdf.model
    configuration = pinocchio.neutral(model)
    for name, position in positions.items():
        if model.existJointName(name):
            configuration[model.joints[model.getJointId(name)].idx_q] = position
    data = model.createData()
    pinocchio.framesForwardKinematics(model, data, configuration)
    links_by_joint = arm.urdf.list_joint_links()
    transforms = []
    for name in joint_names:
        parent, child = links_by_joint[name]
        pose = data.oMf[model.getBodyId(parent)].actInv(data.oMf[model.getBodyId(child)])
        transforms.append(LinkTransform(parent, child, pose.homogeneous))
    return transforms
