"""The ground truth of a whole person."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Person
from tools.corpus.people.skeleton import Skeleton
from tools.corpus.scene import Activity

_BOX_ASPECT_RATIO = 0.42
_RING_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_UNIT_RING = np.column_stack([np.cos(_RING_ANGLES), np.sin(_RING_ANGLES), np.zeros_like(_RING_ANGLES)])
# Only the poles reach the crown and the ground: a ring at either height would enlarge the box in perspective.
_UNIT_BOX_POINTS = np.vstack([_BOX_ASPECT_RATIO / 2 * _UNIT_RING + (0, 0, 0.5), (0, 0, 0), (0, 0, 1)])


def create_body_activity(label: str, phases: Float64Array, person: Person, skeleton: Skeleton) -> Activity:
    """Return an activity whose box is centred on the trunk, and keeps its size over the gait cycle."""
    height_m = skeleton.head[:, 2].mean() + person.head_height_m / 2
    ground_points = (2 * skeleton.pelvis + skeleton.neck) / 3 * (1, 1, 0)
    chest = (skeleton.pelvis + 2 * skeleton.neck) / 3
    axial_points = np.stack([skeleton.head, chest, skeleton.pelvis], axis=1)
    return Activity(
        label=label,
        phases=phases,
        box_points=ground_points[:, None] + height_m * _UNIT_BOX_POINTS,
        probe_points=np.concatenate([axial_points, skeleton.knees, skeleton.ankles], axis=1),
    )
