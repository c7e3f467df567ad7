"""Scenes of people who walk, run, cycle or stand, in streets, in rooms and against plain backgrounds."""

from dataclasses import replace

import numpy as np

from tools.corpus.cameras import create_camera_path, sample_moving_camera
from tools.corpus.environments import build_room, build_street
from tools.corpus.people.crowds import CrowdParams, add_crowd
from tools.corpus.people.placement import FreeSpace
from tools.corpus.rendering.materials import sample_material
from tools.corpus.rendering.textures import Pattern
from tools.corpus.scenarios.distractors import build_traffic
from tools.corpus.scene import CameraPath, Cuboid, Scene, Shape

# "plain" is a fixed camera on a lawn or in a studio. The others are the kinds of `sample_moving_camera`.
_KIND_PROBABILITIES = {
    "pushed": 0.24,
    "carried": 0.17,
    "driven": 0.08,
    "robot": 0.06,
    "panning": 0.10,
    "fixed": 0.21,
    "plain": 0.14,
}
_FRAME_RATE_PROBABILITIES = {7.0: 0.08, 10.0: 0.26, 14.0: 0.25, 15.0: 0.26, 25.0: 0.1, 30.0: 0.05}
_SIZE_PROBABILITIES = {(320, 240): 0.7, (320, 180): 0.24, (160, 120): 0.06}
_PLAIN_SIZE_PROBABILITIES = {(320, 240): 0.25, (320, 180): 0.1, (160, 120): 0.65}
_DURATION_RANGE_S = (3.0, 5.0)
_INDOOR_PROBABILITIES = {"robot": 0.85, "fixed": 0.12, "panning": 0.15, "carried": 0.08, "pushed": 0.05}
_MAX_INDOOR_CAMERA_HEIGHT_M = 2.2
_TRAFFIC_PROBABILITY = 0.3
_SPARSE_PROBABILITY = 0.15
_DENSE_PROBABILITY = 0.12

_STATIC_CAMERA_CROWD = CrowdParams(count_range=(4, 9))
_MOVING_CAMERA_CROWD = CrowdParams(count_range=(5, 10), axial_probability=0.65, crossing_probability=0.1)
_DISTANT_CROWD = CrowdParams(count_range=(0, 2), size_range=(0.07, 0.16), axial_probability=0.5)
_DENSE_COUNT_RANGE = (11, 15)
_SPARSE_COUNT_RANGE = (1, 3)
_SPARSE_LABEL_PROBABILITIES = (0.44, 0.35, 0.17, 0.04)
_PLAIN_CROWD = CrowdParams(
    count_range=(1, 2),
    size_range=(0.4, 0.95),
    label_probabilities=(0.33, 0.42, 0.25, 0.0),
    axial_probability=0.05,
    crossing_probability=0.6,
    companion_probability=0.0,
    arm_motion_probability=0.9,
)


def sample_pedestrian_scene(rng: np.random.Generator) -> Scene:
    """Return a clip in which every person has an activity: walking, running, standing or cycling."""
    kind = _sample_key(rng, _KIND_PROBABILITIES)
    frame_rate = _sample_key(rng, _FRAME_RATE_PROBABILITIES)
    frame_count = round(rng.uniform(*_DURATION_RANGE_S) * frame_rate)
    if kind == "plain":
        return _sample_plain_scene(rng, frame_count, frame_rate)
    camera = sample_moving_camera(rng, frame_count, frame_rate, _sample_key(rng, _SIZE_PROBABILITIES), kind)
    is_low_camera = camera.positions[0, 2] < _MAX_INDOOR_CAMERA_HEIGHT_M
    is_indoors = is_low_camera and rng.random() < _INDOOR_PROBABILITIES.get(kind, 0.0)
    shapes = build_room(rng, camera, rng.uniform(5, 10)) if is_indoors else build_street(rng, camera)
    free_space = FreeSpace(camera, shapes)
    if not is_indoors and rng.random() < _TRAFFIC_PROBABILITY:
        shapes += build_traffic(rng, camera, frame_rate)
    scene = Scene(frame_rate, camera, shapes)
    add_crowd(rng, scene, free_space, _sample_crowd_params(rng, kind))
    if not is_indoors:
        add_crowd(rng, scene, free_space, _DISTANT_CROWD)
    return scene


def _sample_key[Key](rng: np.random.Generator, probabilities: dict[Key, float]) -> Key:
    return list(probabilities)[rng.choice(len(probabilities), p=list(probabilities.values()))]


def _sample_crowd_params(rng: np.random.Generator, kind: str) -> CrowdParams:
    params = _STATIC_CAMERA_CROWD if kind in ("fixed", "panning") else _MOVING_CAMERA_CROWD
    if kind == "driven":
        # A car passes a near person within a few frames, and many people cross in front of it.
        params = replace(params, size_range=(0.16, 0.6), axial_probability=0.5, crossing_probability=0.3)
    density_draw = rng.random()
    if density_draw < _SPARSE_PROBABILITY:
        return replace(params, count_range=_SPARSE_COUNT_RANGE, label_probabilities=_SPARSE_LABEL_PROBABILITIES)
    if density_draw < _SPARSE_PROBABILITY + _DENSE_PROBABILITY:
        return replace(params, count_range=_DENSE_COUNT_RANGE)
    return params


def _sample_plain_scene(rng: np.random.Generator, frame_count: int, frame_rate: float) -> Scene:
    camera = _sample_plain_camera(rng, frame_count)
    shapes: list[Shape] = []
    if rng.random() < 0.5:
        wall = sample_material(rng, Pattern.NOISE, (0.25, 0.9), (0.01, 0.15), (1, 5))
        shapes.append(Cuboid(np.array([0, rng.uniform(9, 14), 5]), np.eye(3), (40, 0.1, 5), wall))
    scene = Scene(frame_rate, camera, shapes)
    add_crowd(rng, scene, FreeSpace(camera, shapes), _PLAIN_CROWD)
    return scene


def _sample_plain_camera(rng: np.random.Generator, frame_count: int) -> CameraPath:
    """Return a camera that is aimed at the centre of a person who fills about two thirds of the image height."""
    height_m = rng.uniform(1.0, 3.0)
    fov_deg = rng.uniform(24, 45)
    distance_m = 1.3 / np.tan(np.radians(fov_deg) / 2)
    pitch_deg = np.degrees(np.arctan2(0.9 - height_m, distance_m))
    positions = np.tile([0.0, 0.0, height_m], (frame_count, 1))
    size = _sample_key(rng, _PLAIN_SIZE_PROBABILITIES)
    return create_camera_path(positions, 0.0, pitch_deg, fov_deg, size, rng, shake_deg=rng.uniform(0, 0.15))
