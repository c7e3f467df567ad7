"""The TF tree of an arm."""

import pytest
from fake_cell import load_demo_rig

from flow_recognition.teaching.execution.static_transforms import StaticTransformBuffer
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.link_transforms import compute_joint_transforms, compute_static_transforms


def test_transforms_connect_every_link_and_give_camera_pose():
    arm = Arm(load_demo_rig())
    positions = {name: 0.3 + 0.2 * index for index, name in enumerate(arm.joint_names)}
    transforms = [*compute_static_transforms(arm, "optical"), *compute_joint_transforms(arm, positions)]
    tree = StaticTransformBuffer()
    for transform in transforms:
        tree.add_transform(*transform)
    assert sorted(transform.child for transform in transforms) == sorted([*arm.urdf.link_names[1:], "optical"])
    assert tree.lookup_pose("optical", "base_link") == pytest.approx(arm.compute_camera_pose_in_base(positions))
