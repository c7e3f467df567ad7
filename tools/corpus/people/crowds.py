"""Fills a camera's view with people who walk, run, cycle, stand or sit."""

from dataclasses import dataclass, replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.annotations import create_body_activity
from tools.corpus.people.appearance import Bag, Person, sample_person
from tools.corpus.people.arm_motions import add_arm_motion
from tools.corpus.people.cycling import sample_cyclist
from tools.corpus.people.gait_cycles import RUN_SPEED_RANGE_M_S
from tools.corpus.people.gaits import sample_gait_skeleton
from tools.corpus.people.placement import FreeSpace, sample_visible_position
from tools.corpus.people.shapes import build_person_shapes
from tools.corpus.people.skeleton import Skeleton, create_rotation
from tools.corpus.people.stances import sample_stationary_skeleton
from tools.corpus.people.trajectories import Trajectory
from tools.corpus.rendering.materials import sample_surface
from tools.corpus.scene import Cuboid, Scene, Shape

_LABELS = ("walking", "running", "standing", "cycling")
_PLACEMENT_ATTEMPT_COUNT = 12
_NOMINAL_HEIGHT_M = 1.72
_SEATED_PROBABILITY = 0.15
_SPORTSWEAR_PROBABILITY = 0.6  # Not 1, or bags and coats would imply walking.
_CURVED_PATH_PROBABILITY = 0.35


@dataclass(frozen=True)
class CrowdParams:
    """The distribution of the people in one kind of scene.

    Attributes:
        count_range: The minimum and maximum number of people.
        size_range: Of the apparent height at a random reference frame, in image heights.
        label_probabilities: Of walking, running, standing and cycling.
        axial_probability: That a person heads toward or away from the camera.
        crossing_probability: That a person crosses the view. The remaining headings are uniform.
        companion_probability: That another person is abreast.
        arm_motion_probability: That a stationary person boxes, claps, waves or gesticulates.
    """

    count_range: tuple[int, int]
    size_range: tuple[float, float] = (0.16, 1.2)
    label_probabilities: tuple[float, float, float, float] = (0.62, 0.17, 0.18, 0.03)
    axial_probability: float = 0.3
    crossing_probability: float = 0.15
    companion_probability: float = 0.3
    arm_motion_probability: float = 0.35


def add_crowd(rng: np.random.Generator, scene: Scene, free_space: FreeSpace, params: CrowdParams) -> None:
    """Append the shapes and the activities of random people to `scene`. A group that does not fit is omitted."""
    remaining_count = int(rng.integers(*params.count_range, endpoint=True))
    while remaining_count > 0:
        label = _LABELS[rng.choice(len(_LABELS), p=params.label_probabilities)]
        group_size = min(int(rng.geometric(1 - params.companion_probability)), 3, remaining_count)
        remaining_count -= group_size
        placement = _place_leader(rng, scene, free_space, params, label)
        if placement is None:
            continue
        trajectory, times = placement
        _add_person(rng, scene, params, label, trajectory, times)
        spacing_m = rng.choice((-1, 1)) * rng.uniform(0.58, 0.85)
        for _ in range(group_size - 1):
            origin = trajectory.compute_positions(rng.normal(0, 0.15, 1), spacing_m)[0, :2]
            trajectory = replace(trajectory, origin_xy=origin)
            if free_space.reserve_trajectory(trajectory, times):
                _add_person(rng, scene, params, label, trajectory, times)


def _place_leader(
    rng: np.random.Generator, scene: Scene, free_space: FreeSpace, params: CrowdParams, label: str
) -> tuple[Trajectory, Float64Array] | None:
    """Return a free trajectory and the frame times relative to its origin, or None if none is found."""
    frame_count = len(scene.camera.positions)
    for _ in range(_PLACEMENT_ATTEMPT_COUNT):
        frame_index = int(rng.uniform(0.1, 0.9) * frame_count)
        position = sample_visible_position(rng, scene.camera, frame_index, _NOMINAL_HEIGHT_M, params.size_range)
        if position is None:
            continue
        forward = scene.camera.rotations[frame_index, :, 2]
        heading = np.arctan2(-forward[0], forward[1]) + _sample_relative_heading(rng, params, label)
        speed_m_s = _sample_speed(rng, label)
        turn_rate = rng.normal(0, 0.15 if rng.random() < _CURVED_PATH_PROBABILITY else 0.02)
        trajectory = Trajectory(position, heading, speed_m_s, turn_rate / max(speed_m_s, 1.0))
        times = (np.arange(frame_count) - frame_index) / scene.frame_rate
        if free_space.reserve_trajectory(trajectory, times):
            return trajectory, times
    return None


def _sample_relative_heading(rng: np.random.Generator, params: CrowdParams, label: str) -> float:
    """Return a heading in radians, where 0 is away from the camera."""
    draw = rng.random()
    if label == "standing" or draw >= params.axial_probability + params.crossing_probability:
        return rng.uniform(0, 2 * np.pi)
    axis = 0.0 if draw < params.axial_probability else np.pi / 2
    return axis + np.pi * int(rng.integers(2)) + rng.normal(0, 0.12)


def _sample_speed(rng: np.random.Generator, label: str) -> float:
    """Return a speed in metres per second."""
    match label:
        case "walking":
            return float(np.clip(rng.normal(1.28, 0.28), 0.55, 2.0))
        case "running":
            return float(np.interp(rng.beta(1.1, 2.0), (0, 1), RUN_SPEED_RANGE_M_S))
        case "cycling":
            return rng.uniform(2.0, 6.0)
        case _:
            return 0.0


def _add_person(
    rng: np.random.Generator, scene: Scene, params: CrowdParams, label: str, trajectory: Trajectory, times: Float64Array
) -> None:
    person = sample_person(rng)
    phases = np.zeros(len(times))
    props: list[Shape] = []
    if label == "running" and rng.random() < _SPORTSWEAR_PROBABILITY:
        person = replace(person, bag=Bag.NONE, hem_fraction=min(person.hem_fraction, 0.1))
    if label != "walking" and person.bag is Bag.HAND:
        person = replace(person, bag=Bag.NONE)
    if label == "standing":
        skeleton, props = _sample_bystander(rng, person, params, trajectory, times)
    elif label == "cycling":
        skeleton, props = sample_cyclist(rng, person, times, trajectory)
    else:
        skeleton, phases = sample_gait_skeleton(rng, person, times, trajectory, is_running=label == "running")
    scene.shapes.extend(build_person_shapes(person, skeleton) + props)
    scene.activities.append(create_body_activity(label, phases, person, skeleton))


def _sample_bystander(
    rng: np.random.Generator, person: Person, params: CrowdParams, trajectory: Trajectory, times: Float64Array
) -> tuple[Skeleton, list[Shape]]:
    """Return a stationary person, and the seat if there is one."""
    is_seated = rng.random() < _SEATED_PROBABILITY
    heading_deg = np.degrees(trajectory.heading)
    skeleton = sample_stationary_skeleton(
        rng, person, times, trajectory.origin_xy, heading_deg, is_seated, rng.random()
    )
    if rng.random() < params.arm_motion_probability:
        skeleton = add_arm_motion(rng, person, skeleton, times)
    if not is_seated:
        return skeleton, []
    half_height_m = (skeleton.pelvis[0, 2] - 0.08) / 2
    centre = np.append(trajectory.origin_xy, half_height_m)
    rotation = create_rotation(np.array(trajectory.heading))
    return skeleton, [Cuboid(centre, rotation, (rng.uniform(0.22, 0.6), 0.2, half_height_m), sample_surface(rng))]
