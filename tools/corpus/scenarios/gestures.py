"""Scenes of one person who gestures or idles, at a desk or in a room. The camera starts above the origin."""

from dataclasses import dataclass, replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.cameras import create_camera_path
from tools.corpus.environments import build_room, build_street
from tools.corpus.hands.animation import animate_person
from tools.corpus.hands.arms import compute_arm_scale
from tools.corpus.hands.everyday import move_object
from tools.corpus.hands.gestures import Gesture, perform_everyday_movement, sample_gesture
from tools.corpus.hands.performer import (
    DESK_WRIST_M,
    HANGING_WRIST_M,
    LAP_WRIST_M,
    Performer,
    Workspace,
    sample_rest_poses,
)
from tools.corpus.hands.postures import add_body_movements
from tools.corpus.hands.timeline import LEFT, OTHER_LABEL, RIGHT, Timeline
from tools.corpus.people.appearance import Bag, Headwear, Person, sample_person
from tools.corpus.people.shapes import build_person_shapes
from tools.corpus.people.skeleton import Skeleton
from tools.corpus.people.stances import sample_smooth_noise, sample_stationary_skeleton
from tools.corpus.rendering.materials import sample_surface
from tools.corpus.scene import Activity, CameraPath, Cuboid, Scene, Shape

_FRAME_RATES_HZ = (10, 15, 20, 25, 30)
_FRAME_RATE_PROBABILITIES = (0.1, 0.6, 0.1, 0.08, 0.12)
_DESK_PROBABILITY = 0.6
_RIGHT_HAND_PROBABILITY = 0.6
_MAX_GESTURE_COUNT = 3
_SMALL_SIZE = (160, 120)
_LARGE_SIZE = (320, 240)
_PORTRAIT_SIZES = (_SMALL_SIZE, _SMALL_SIZE, (128, 128), (160, 160), (120, 160), (144, 256), _LARGE_SIZE)
_TABLE_DEPTH_M = 0.37  # Below the shoulders, in the arm frame.


@dataclass(frozen=True)
class _Stage:
    """A person in front of a camera, before the arms are animated."""

    person: Person
    skeleton: Skeleton
    camera: CameraPath
    rest_wrist: tuple[float, float, float]
    is_at_desk: bool


def sample_gesture_scene(rng: np.random.Generator) -> Scene:
    """Return a clip of one to three gestures, with the raising and lowering of the hand and pauses between them."""
    times = _sample_times(rng)
    if rng.random() < _DESK_PROBABILITY:
        size = _SMALL_SIZE if rng.random() < 0.85 else _LARGE_SIZE
        stage = _sample_desk_stage(rng, times, rng.triangular(0.45, 0.52, 1.1), size)
    else:
        stage = _sample_room_stage(rng, times)
    gestures = [sample_gesture(rng, stage.is_at_desk) for _ in range(_MAX_GESTURE_COUNT)]
    return _compose_scene(rng, stage, times, gestures)


def sample_idle_person_scene(rng: np.random.Generator) -> Scene:
    """Return a clip of a person who talks, shifts or handles objects, with no label but ``other``."""
    times = _sample_times(rng)
    kind = rng.choice(["portrait", "room", "table"], p=[0.55, 0.25, 0.2])
    if kind == "table":
        return _compose_scene(rng, _sample_table_stage(rng, times), times, [move_object] * _MAX_GESTURE_COUNT)
    if kind == "room":
        stage = _sample_room_stage(rng, times)
    else:
        size = _PORTRAIT_SIZES[rng.integers(len(_PORTRAIT_SIZES))]
        stage = _sample_desk_stage(rng, times, 0.33 * 4 ** rng.random(), size)
    skeleton = add_body_movements(rng, stage.person, stage.skeleton, times, stage.rest_wrist == HANGING_WRIST_M)
    gestures: list[Gesture] = [perform_everyday_movement] * rng.choice([0, 0, 1, 2])
    scene = _compose_scene(rng, replace(stage, skeleton=skeleton), times, gestures)
    if not gestures:
        scene.activities.append(_annotate_head(stage.person, skeleton))
    return scene


def _sample_times(rng: np.random.Generator) -> Float64Array:
    frame_rate = rng.choice(_FRAME_RATES_HZ, p=_FRAME_RATE_PROBABILITIES)
    return np.arange(round(rng.uniform(3, 6) * frame_rate)) / frame_rate


def _sample_indoor_person(rng: np.random.Generator) -> Person:
    person = sample_person(rng)
    headwear = person.headwear if rng.random() < 0.4 else Headwear.NONE
    has_long_sleeves = person.has_long_sleeves and rng.random() < 0.7
    return replace(person, bag=Bag.NONE, headwear=headwear, has_long_sleeves=has_long_sleeves)


def _aim_camera(
    rng: np.random.Generator,
    positions: Float64Array,
    target: Float64Array,
    vertical_fov_deg: float,
    size: tuple[int, int],
    shake_deg: float = 0,
    pan_deg: Float64Array | float = 0,
) -> CameraPath:
    """Return a camera that looks at `target` from its first position, and then turns by `pan_deg`."""
    x, y, z = target - positions[0]
    yaws_deg = np.full(len(positions), np.degrees(np.arctan2(-x, y))) + pan_deg
    pitches_deg = np.full(len(positions), np.degrees(np.arctan2(z, np.hypot(x, y))))
    return create_camera_path(positions, yaws_deg, pitches_deg, vertical_fov_deg, size, rng, shake_deg)


def _sample_desk_stage(
    rng: np.random.Generator, times: Float64Array, distance_m: float, size: tuple[int, int]
) -> _Stage:
    """Return a seated person whose face is `distance_m` from a laptop's or a monitor's webcam."""
    person = _sample_indoor_person(rng)
    heading_deg = 180 + rng.normal(0, 9)
    restlessness = 0.5 * rng.random() ** 2
    skeleton = sample_stationary_skeleton(rng, person, times, (0, distance_m + 0.12), heading_deg, True, restlessness)
    head = skeleton.head.mean(axis=0)
    fov_deg = rng.triangular(38, 42, 60)
    view_height_m = 2 * distance_m * np.tan(np.radians(fov_deg) / 2)
    camera_height_m = head[2] + rng.triangular(-0.33, -0.18, 0.2) * min(distance_m / 0.6, 1)
    # The head is above the image's centre by at most what keeps the crown near the border.
    max_offset_m = max(view_height_m / 2 - 0.12, 0.02)
    target = head + np.array([rng.normal(0, 0.11) * view_height_m, 0, -rng.triangular(-0.5, 0.4, 1.1) * max_offset_m])
    positions = np.tile([0, 0, camera_height_m], (len(times), 1))
    shake_deg = rng.uniform(0.03, 0.4) * (rng.random() < 0.1)
    camera = _aim_camera(rng, positions, target, fov_deg, size, shake_deg)
    return _Stage(person, skeleton, camera, DESK_WRIST_M if rng.random() < 0.7 else LAP_WRIST_M, is_at_desk=True)


def _sample_room_stage(rng: np.random.Generator, times: Float64Array) -> _Stage:
    """Return a person who stands or sits 1.2 to 4 m from a camera, which may move."""
    person = _sample_indoor_person(rng)
    is_seated = rng.random() < 0.2
    distance_m = 1.2 * (4 / 1.2) ** rng.random()
    heading_deg = 180 + rng.triangular(-45, 0, 45)
    skeleton = sample_stationary_skeleton(
        rng, person, times, (0, distance_m), heading_deg, is_seated, rng.random() ** 2
    )
    fov_deg = rng.uniform(35, 62)
    view_height_m = 2 * distance_m * np.tan(np.radians(fov_deg) / 2)
    headroom_m = rng.uniform(0.15, 0.5) * min(view_height_m, 1.6) + rng.uniform(0, 0.4) * max(view_height_m - 2.2, 0)
    target = skeleton.head[0] + (rng.normal(0, 0.13) * view_height_m, 0, headroom_m - view_height_m / 2)

    positions = np.tile([0, 0, rng.triangular(0.5, 1.3, 2.2)], (len(times), 1))
    motion = rng.choice(["static", "shake", "pan", "drive"], p=[0.75, 0.09, 0.08, 0.08])
    shake_deg = 0 if motion == "static" else rng.uniform(0.02, 0.6 if motion == "shake" else 0.15)
    pan_deg = rng.uniform(2, 7) * sample_smooth_noise(rng, times, 0.1) * (motion == "pan")
    if motion == "drive":
        velocity = rng.uniform((-0.04, -0.07, 0), (0.04, 0.07, 0)) * distance_m
        positions += np.outer(times, velocity)
    camera = _aim_camera(rng, positions, target, fov_deg, _LARGE_SIZE, shake_deg, pan_deg)
    return _Stage(person, skeleton, camera, LAP_WRIST_M if is_seated else HANGING_WRIST_M, is_at_desk=False)


def _sample_table_stage(rng: np.random.Generator, times: Float64Array) -> _Stage:
    """Return a camera that looks down at a table, with a person at any side of it."""
    person = _sample_indoor_person(rng)
    heading = np.radians(rng.uniform(50, 310))
    table_xy = np.array([0, rng.uniform(0.4, 0.8)])
    position_xy = table_xy - 0.5 * np.array([-np.sin(heading), np.cos(heading)])
    skeleton = sample_stationary_skeleton(rng, person, times, position_xy, np.degrees(heading), True, rng.random() / 2)
    target = np.append(table_xy, skeleton.shoulders[0, 0, 2] - 0.28 * compute_arm_scale(person))
    positions = np.tile([0, 0, target[2] + rng.uniform(0.1, 0.8)], (len(times), 1))
    size = _SMALL_SIZE if rng.random() < 0.7 else _LARGE_SIZE
    camera = _aim_camera(rng, positions, target, rng.uniform(35, 55), size, 0.3 * (rng.random() < 0.15))
    return _Stage(person, skeleton, camera, DESK_WRIST_M, is_at_desk=True)


def _compute_workspace(stage: _Stage) -> Workspace:
    """Return where the person gestures: in front of the chest, or at a desk wherever the webcam sees the hand."""
    origin = stage.skeleton.shoulders.mean(axis=(0, 1))
    torso_rotation = stage.skeleton.torso_rotation.mean(axis=0)
    camera_position = (stage.camera.positions[0] - origin) @ torso_rotation / compute_arm_scale(stage.person)
    if not stage.is_at_desk:
        return Workspace(np.array([0.04, 0.3, -0.02]), 0.42, 0.2, camera_position)
    optical_axis = stage.camera.rotations[0, :, 2] @ torso_rotation
    forward_m = np.clip(0.4 * camera_position[1], 0.2, 0.33)
    depth_m = np.clip((camera_position[1] - forward_m) / max(-optical_axis[1], 0.3), 0.2, 1.5)
    half_height_m = depth_m * np.tan(np.radians(stage.camera.vertical_fov_deg) / 2)
    # The wrist of a hand at the image's centre is lower by half a hand.
    centre = camera_position + depth_m * optical_axis - (0, 0, 0.09 + 0.08 * half_height_m)
    centre = np.clip(centre, (-0.15, 0.2, -0.17), (0.15, 0.33, 0.1))
    width, height = stage.camera.size
    half_width_m = min(0.9 * half_height_m * width / height, 0.36)
    return Workspace(centre, half_width_m, min(0.45 * half_height_m, 0.12), camera_position)


def _compose_scene(rng: np.random.Generator, stage: _Stage, times: Float64Array, gestures: list[Gesture]) -> Scene:
    """Return the scene in which the person performs as many of `gestures` as fit into `times`."""
    timeline = Timeline(rng, sample_rest_poses(rng, stage.rest_wrist))
    is_slow = rng.random() < (0.5 if stage.is_at_desk else 0.15)
    tempo = rng.uniform(1.2, 2.2) if is_slow else rng.uniform(0.75, 1.3)
    performer = Performer(rng, timeline, _compute_workspace(stage), tempo)
    start_time = 0.0
    for gesture_index, perform_gesture in enumerate(gestures):
        perform_gesture(performer, RIGHT if rng.random() < _RIGHT_HAND_PROBABILITY else LEFT)
        if gesture_index == 0:
            start_time = _sample_start_time(rng, timeline)
        performer.hold(0, 0.7)
        if timeline.time > start_time + times[-1] - 0.6:
            break

    shapes, activities = animate_person(rng, stage.person, stage.skeleton, timeline, start_time + times, stage.camera)
    if stage.rest_wrist == DESK_WRIST_M or timeline.grasps:
        table = _build_table(rng, stage)
        # A camera below the table would see its underside instead of the hands.
        if stage.camera.positions[0, 2] > table.centre[2]:
            shapes.append(table)
    shapes += _build_background(rng, stage, times)
    return Scene(float(round(1 / times[1])), stage.camera, shapes, activities)


def _sample_start_time(rng: np.random.Generator, timeline: Timeline) -> float:
    """Return the time of the first frame: at rest, shortly before the first gesture's stroke, or within it."""
    named_strokes = [stroke for stroke in timeline.strokes if stroke.label != OTHER_LABEL]
    stroke_times = (named_strokes or timeline.strokes)[0].times
    start = rng.choice(["rest", "prepared", "within"], p=[0.45, 0.45, 0.1])
    if start == "rest":
        return -rng.uniform(0.1, 0.8)
    if start == "prepared":
        return stroke_times[0] - rng.uniform(0, 0.7)
    return stroke_times[0] + rng.uniform(0, 0.45) * (stroke_times[-1] - stroke_times[0])


def _build_table(rng: np.random.Generator, stage: _Stage) -> Cuboid:
    forward = stage.skeleton.torso_rotation[..., 1].mean(axis=0) * (1, 1, 0)
    forward /= np.linalg.norm(forward)
    up = np.array([0.0, 0.0, 1.0])
    half_sizes = (rng.uniform(0.5, 0.9), rng.uniform(0.3, 0.45), 0.015)
    centre = stage.skeleton.shoulders.mean(axis=(0, 1)) + (0.2 + half_sizes[1]) * forward
    centre -= _TABLE_DEPTH_M * compute_arm_scale(stage.person) * up
    return Cuboid(centre, np.column_stack([np.cross(forward, up), forward, up]), half_sizes, sample_surface(rng))


def _build_background(rng: np.random.Generator, stage: _Stage, times: Float64Array) -> list[Shape]:
    """Return a room or a street, and up to two bystanders behind the person."""
    distance_m = float(np.linalg.norm(stage.skeleton.pelvis[0, :2]))
    shapes: list[Shape] = []
    free_radius_m = distance_m + 0.7
    for _ in range(rng.choice(3, p=[0.55, 0.3, 0.15] if stage.is_at_desk else [0.8, 0.15, 0.05])):
        bystander = sample_person(rng)
        range_m = distance_m + rng.uniform(0.6, 3)
        bearing = rng.choice([-1, 1]) * rng.uniform(0.15, 0.55)
        position_xy = range_m * np.array([np.sin(bearing), np.cos(bearing)])
        is_seated = stage.is_at_desk and rng.random() < 0.6
        heading_deg = rng.uniform(0, 360)
        skeleton = sample_stationary_skeleton(rng, bystander, times, position_xy, heading_deg, is_seated, rng.random())
        shapes += build_person_shapes(bystander, skeleton)
        free_radius_m = max(free_radius_m, range_m + 0.4)
    if not stage.is_at_desk and rng.random() < 0.2:
        return shapes + build_street(rng, stage.camera)
    return shapes + build_room(rng, stage.camera, free_radius_m)


def _annotate_head(person: Person, skeleton: Skeleton) -> Activity:
    """Return an ``other`` activity that follows the head through the whole clip."""
    offsets = 0.55 * person.head_height_m * np.vstack([np.eye(3), -np.eye(3)])
    heads = skeleton.head[:, None]
    return Activity(OTHER_LABEL, np.linspace(0, 1, len(heads)), heads + offsets, heads + 0.6 * offsets)
