"""Cyclists, whose legs move periodically although they do not walk. Lengths are in leg lengths."""

from itertools import pairwise

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Person
from tools.corpus.people.skeleton import SIDE_SIGNS, ArmAngles, Skeleton, assemble_skeleton, create_rotation
from tools.corpus.people.trajectories import Trajectory
from tools.corpus.scene import Limb, Material, Shape

_COASTING_PROBABILITY = 0.2
_CRANK_RADIUS = 0.2
_WHEEL_RADIUS = 0.41
_WHEEL_SEGMENT_COUNT = 8
_TYRE_MATERIAL = Material(0.05)
# Points are (forward, up) from the ground below the saddle.
_SADDLE = np.array([0.0, 1.08])
_CRANK = np.array([0.25, 0.34])
_REAR_AXLE = np.array([-0.28, _WHEEL_RADIUS])
_FRONT_AXLE = np.array([1.0, _WHEEL_RADIUS])
_STEM = np.array([0.76, 1.2])


def sample_cyclist(
    rng: np.random.Generator, person: Person, times: Float64Array, trajectory: Trajectory
) -> tuple[Skeleton, list[Shape]]:
    """Return the skeleton of a rider along `trajectory`, and the shapes of the bicycle."""
    scale_m = person.leg_length_m
    distances = trajectory.speed_m_s * times
    headings = trajectory.compute_headings(distances)
    cadence_hz = 0.0 if rng.random() < _COASTING_PROBABILITY else rng.uniform(0.7, 1.4)
    crank_angles = 2 * np.pi * (cadence_hz * times[:, None] + rng.random() + np.array([0, 0.5]))
    ankle_distances = distances[:, None] + scale_m * (_CRANK[0] - 0.1 + _CRANK_RADIUS * np.sin(crank_angles))
    ankle_heights = scale_m * (_CRANK[1] + 0.1 + _CRANK_RADIUS * np.cos(crank_angles))
    lean = rng.uniform(0.3, 0.7)
    rotation = create_rotation(headings)
    skeleton = assemble_skeleton(
        person,
        pelvis=trajectory.compute_positions(distances, 0.0, scale_m * (_SADDLE[1] + 0.08)),
        pelvis_rotation=rotation,
        torso_rotation=create_rotation(headings, -lean, 0.02 * np.sin(crank_angles[:, 0])),
        head_rotation=rotation,
        ankles=trajectory.compute_positions(ankle_distances, 0.13 * SIDE_SIGNS, ankle_heights),
        foot_rotations=create_rotation(np.column_stack([headings, headings]), -0.2 + 0.2 * np.sin(crank_angles)),
        arm_angles=ArmAngles(np.full(2, 0.85 + 0.3 * lean), np.full(2, 0.15), np.full(2, 0.3), np.zeros(2)),
    )
    bicycle = _build_bicycle(person, trajectory, distances, rotation[..., 0])
    handlebar = Limb(skeleton.wrists[:, 0], skeleton.wrists[:, 1], rotation[..., 2], (0.015, 0.015), _TYRE_MATERIAL)
    return skeleton, [*bicycle, handlebar]


def _build_bicycle(person: Person, trajectory: Trajectory, distances: Float64Array, right: Float64Array) -> list[Shape]:
    angles = np.linspace(0, 2 * np.pi, _WHEEL_SEGMENT_COUNT + 1)
    rim = _WHEEL_RADIUS * np.column_stack([np.sin(angles), np.cos(angles)])
    polylines = (
        (np.array([_CRANK, _REAR_AXLE, _SADDLE, _CRANK, _STEM, _FRONT_AXLE]), person.accessory),
        (_REAR_AXLE + rim, _TYRE_MATERIAL),
        (_FRONT_AXLE + rim, _TYRE_MATERIAL),
    )
    shapes: list[Shape] = []
    for points, material in polylines:
        points_m = person.leg_length_m * points
        vertices = trajectory.compute_positions(distances + points_m[:, :1], 0.0, points_m[:, 1:])
        shapes += [Limb(start, end, right, (0.022, 0.022), material) for start, end in pairwise(vertices)]
    return shapes
