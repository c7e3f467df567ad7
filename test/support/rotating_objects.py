"""Rendered clips of an object that rotates at a known rate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flow_recognition.sim.objects.object_clip import ObjectTestClip
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation

SWAY_AMPLITUDE_M = 0.02
SWAY_RAD_PER_S = np.array([2.3, 3.1, 0])


@dataclass(frozen=True, eq=False)
class RotatingObjectClip(ObjectTestClip):
    """An upright object that sways as in a hand. `rotation_deg` is the whole clip's rotation vector, in camera axes."""

    motion: str = "hand_arc"
    background: str = "clutter"
    distance: float = 0.6
    rotation_deg: tuple[float, float, float] = (0, 0, 0)

    @cached_property
    def poses(self):
        upright_pose = make_rotation([np.pi / 2, 0, 0]) @ make_translation(np.negative(self.mesh.bounding_box.centre))
        poses = []
        for index in range(self.frame_count):
            sway = SWAY_AMPLITUDE_M * np.sin(SWAY_RAD_PER_S * index / self.frame_rate)
            rotation = make_rotation(np.radians(self.rotation_deg) * index / (self.frame_count - 1))
            poses.append(make_translation(np.add(sway, (0, 0, self.distance))) @ rotation @ upright_pose)
        return poses
