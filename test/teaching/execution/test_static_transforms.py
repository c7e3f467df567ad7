"""`StaticTransformBuffer`: pose lookup in a transform tree."""

import numpy as np

from flow_recognition.teaching.execution.static_transforms import StaticTransformBuffer
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation


def test_lookup_uses_common_ancestor_and_tolerates_cycle():
    tool_pose = make_rotation([0, 1, 0]) @ make_translation([1, 0, 0])
    body_pose = make_translation([0, 2, 0]) @ make_rotation([1, 0, 0])
    lens_pose = make_rotation([0, 0, 1])
    transforms = StaticTransformBuffer()
    for parent, child, pose in [
        ("wrist", "tool", tool_pose),
        ("/wrist", "body", body_pose),
        ("body", "lens", lens_pose),
    ]:
        transforms.add_transform(parent, child, pose)
    assert np.allclose(tool_pose @ transforms.lookup_pose("lens", "tool"), body_pose @ lens_pose)
    transforms.add_transform("lens", "wrist", np.eye(4))
    assert transforms.lookup_pose("lens", "base") is None
