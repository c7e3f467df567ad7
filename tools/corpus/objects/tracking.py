"""Moving cameras that follow a subject, or that move in the same way without one."""

from dataclasses import replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.cameras import sample_moving_camera
from tools.corpus.environments import build_room, build_street
from tools.corpus.objects.household import build_object
from tools.corpus.objects.in_hand import sample_in_hand_stage
from tools.corpus.objects.paints import sample_color, sample_covering, sample_plain, sample_terrain
from tools.corpus.objects.stage import (
    UP,
    ClipSpec,
    Label,
    Stage,
    aim_camera,
    compute_direction,
    compute_distance,
    sample_fov_deg,
    sample_sign,
    sample_wander,
)
from tools.corpus.objects.tabletop import animate_object, sample_orbit_stage
from tools.corpus.people.appearance import sample_person
from tools.corpus.people.cycling import sample_cyclist
from tools.corpus.people.gaits import sample_gait_skeleton
from tools.corpus.people.shapes import build_person_shapes
from tools.corpus.people.stances import sample_stationary_skeleton
from tools.corpus.people.trajectories import Trajectory
from tools.corpus.props import outdoor
from tools.corpus.props.animals import build_animal
from tools.corpus.props.primitives import create_ball, create_rotation, transform_shapes
from tools.corpus.props.vehicles import build_vehicle
from tools.corpus.rendering.materials import sample_foliage, sample_log_uniform
from tools.corpus.scene import CameraPath, Cuboid, Shape

# The probability of every subject, and its range of speeds in m/s.
SUBJECTS = {
    "walker": (0.24, (0.7, 1.9)),
    "runner": (0.12, (2.3, 4.5)),
    "cyclist": (0.12, (2.0, 7.0)),
    "animal": (0.22, (0.0, 1.0)),
    "vehicle": (0.17, (2.0, 12.0)),
    "object": (0.13, (0.5, 3.0)),
}
HAND_HELD_PROBABILITY = 0.08
MAX_PAN_WIDTHS = 0.06  # In one frame.
MIN_OCCLUDED_DISTANCE_M = 4.0
MIN_BYSTANDER_DISTANCE_M = 2.0
OCCLUDERS = (outdoor.build_pole, outdoor.build_fence, outdoor.build_bush, outdoor.build_bollards, outdoor.build_tree)
PARK_PROPS = (outdoor.build_tree, outdoor.build_tree, outdoor.build_bush, outdoor.build_fence, outdoor.build_bench)


def _build_subject(
    rng: np.random.Generator, spec: ClipSpec, subject: str, trajectory: Trajectory
) -> tuple[list[Shape], Float64Array, float]:
    """Return the shapes, the path of the centre, shape (frames, 3), and the apparent size in metres."""
    distances = trajectory.speed_m_s * spec.times
    path = trajectory.compute_positions(distances)
    if subject == "animal":
        length_m = sample_log_uniform(rng, 0.4, 1.8)
        shapes = build_animal(rng, len(path), spec.frame_rate, length_m)
        if rng.random() < 0.7:
            fur = sample_plain(rng, sample_color(rng, 0.03), length_m, contrast=(0.1, 0.4))
            shapes = [shape._replace(material=fur) for shape in shapes]
        shapes = transform_shapes(shapes, length_m * path)
        return shapes, (shapes[0][0] + shapes[0][1]) / 2, 1.15 * length_m
    if subject == "vehicle":
        shapes = build_vehicle(rng)
        chassis = shapes[0]
        assert isinstance(chassis, Cuboid)
        size_m = 1.25 * chassis.half_sizes[1]
        rotations = create_rotation(trajectory.compute_headings(distances))
        return transform_shapes(shapes, path, rotations), path + 0.28 * size_m * UP, size_m
    if subject == "object":
        size_m = rng.uniform(0.2, 0.4)
        path[:, 2] = np.maximum(rng.uniform(0.6, 1.8) - rng.uniform(0, 4.9) * spec.times**2, size_m)
        return animate_object(rng, spec, build_object(spec.object_seeds, size_m), path, False), path, size_m
    person = sample_person(rng)
    shapes = []
    if subject == "cyclist":
        skeleton, shapes = sample_cyclist(rng, person, spec.times, trajectory)
    else:
        skeleton, _ = sample_gait_skeleton(rng, person, spec.times, trajectory, is_running=subject == "runner")
    return shapes + build_person_shapes(person, skeleton), path + 0.52 * person.height_m * UP, person.height_m


def _build_park(rng: np.random.Generator, corridor: Float64Array, heading: float) -> list[Shape]:
    """Return trees, bushes and a distant tree line that keep clear of the points `corridor`."""
    shapes: list[Shape] = []
    foliage = sample_foliage(rng)._replace(tile_size_m=rng.uniform(6, 20))
    for azimuth in heading + np.pi + rng.uniform(-1.2, 1.2, rng.integers(4, 26)):
        position = rng.uniform(28, 60) * compute_direction(azimuth, 0.0)
        if np.linalg.norm(corridor - position, axis=1).min() > 10:
            for offset in rng.uniform((-4, -4, 0), (4, 4, rng.uniform(1, 9)), (4, 3)):
                shapes.append(create_ball(position + offset, rng.uniform(1.5, 5), foliage, rng.uniform(0.6, 1.5)))
    for azimuth in heading + np.pi + rng.normal(0, 0.9, rng.integers(3, 20)):
        position = rng.uniform(2, 22) * compute_direction(azimuth, 0.0)
        if np.linalg.norm(corridor[:, :2] - position[:2], axis=1).min() > 1.8:
            build_prop = PARK_PROPS[rng.integers(len(PARK_PROPS))]
            shapes += transform_shapes(build_prop(rng), position, create_rotation(rng.uniform(0, 7)))
    return shapes


def _build_surroundings(
    rng: np.random.Generator, camera: CameraPath, path: Float64Array, azimuth: float, is_indoors: bool
) -> Stage:
    """Return a room, a street or a park that leaves `path` visible, apart from a few occluders."""
    fractions = np.linspace(0, 1, 8)[:, None, None]
    corridor = (path + fractions * (camera.positions - path)).reshape(-1, 3)
    clearance = replace(camera, positions=corridor)
    if is_indoors:
        stage = Stage(camera, sample_covering(rng, 2.2, 0.1), build_room(rng, clearance, 0.5))
    else:
        scenery = build_street(rng, clearance) if rng.random() < 0.5 else _build_park(rng, corridor, azimuth)
        stage = Stage(camera, sample_terrain(rng), scenery)
    middle = len(path) // 2
    toward_camera = (camera.positions[middle] - path[middle]) * (1, 1, 0)
    sideways = np.cross(toward_camera, UP)
    origin = path[middle] * (1, 1, 0)
    has_occluders = not is_indoors and np.linalg.norm(toward_camera) > MIN_OCCLUDED_DISTANCE_M
    for _ in range(max(int(rng.integers(-2, 3)), 0) if has_occluders else 0):
        position = origin + rng.uniform(0.15, 0.5) * toward_camera + rng.normal(0, 0.25) * sideways
        rotation = create_rotation(azimuth + np.pi / 2 + rng.normal(0, 0.3))
        stage.scenery += transform_shapes(OCCLUDERS[rng.integers(len(OCCLUDERS))](rng), position, rotation)
    for _ in range(max(int(rng.integers(-2, 3)), 0) if np.linalg.norm(toward_camera) > MIN_BYSTANDER_DISTANCE_M else 0):
        position = origin - rng.uniform(0.1, 0.8) * toward_camera + sample_sign(rng) * rng.uniform(0.2, 0.6) * sideways
        person = sample_person(rng)
        skeleton = sample_stationary_skeleton(rng, person, np.zeros(1), position[:2], rng.uniform(0, 360), False, 0.0)
        stage.scenery += build_person_shapes(person, skeleton)
    return stage


def sample_tracking_stage(rng: np.random.Generator, spec: ClipSpec, has_subject: bool = True) -> Stage:
    """Return a panning, zooming, carried or driving camera that follows a moving subject."""
    if has_subject and rng.random() < HAND_HELD_PROBABILITY:
        return sample_in_hand_stage(rng, spec._replace(has_object=True), is_tracked=True)
    subject = str(rng.choice(list(SUBJECTS), p=[probability for probability, _ in SUBJECTS.values()]))
    azimuth = rng.normal(0, 0.9)
    heading = azimuth + sample_sign(rng) * np.pi / 2 + rng.normal(0, 0.8)
    speed_m_s = rng.uniform(*SUBJECTS[subject][1])
    trajectory = Trajectory(np.zeros(2), heading, speed_m_s, rng.normal(0, 0.15) / max(speed_m_s, 1))
    shapes, path, size_m = _build_subject(rng, spec, subject, trajectory)
    is_indoors = subject not in ("vehicle", "cyclist") and rng.random() < 0.3
    fov_deg = sample_fov_deg(rng, spec, 50 if is_indoors else 22, 75)
    distance = compute_distance(spec, fov_deg, size_m, 0.12 + 0.68 * rng.beta(1.7, 1.7))
    displacements = (path - path[len(path) // 2]) * (1, 1, 0)
    # The camera travels with the subject at least enough to bound the pan and the change of scale.
    view_width_m = 2 * distance * np.tan(np.radians(fov_deg) / 2) * spec.size[0] / spec.size[1]
    step_m = np.linalg.norm(np.diff(displacements, axis=0), axis=1).max(initial=1e-6)
    max_step_m = min(MAX_PAN_WIDTHS * view_width_m, 0.7 * distance / len(path))
    following = max(0.0 if rng.random() < 0.5 else rng.uniform(0.4, 1.1), 1 - max_step_m / step_m)
    height_m = rng.uniform(0.4, 1.8) if is_indoors or rng.random() < 0.8 else distance * rng.uniform(0.2, 0.6)
    height_m = float(np.clip(height_m, path[:, 2].max() - 0.2 * distance, path[:, 2].max() + distance))
    positions = distance * compute_direction(azimuth, 0.0) + height_m * UP + following * displacements
    positions += rng.uniform(0, 0.03) * sample_wander(rng, spec, 0.25)
    lag = rng.uniform(0, 0.25) * (displacements * min(1, max_step_m / step_m))
    aim_error = distance * np.radians(fov_deg) * rng.uniform(0, 0.05) * sample_wander(rng, spec, 0.4)
    shake_deg = fov_deg * sample_log_uniform(rng, 0.001, 0.015)
    camera = aim_camera(rng, spec, positions, path - lag + aim_error, fov_deg, shake_deg, 0.2)
    stage = _build_surroundings(rng, camera, path, azimuth, is_indoors)
    if rng.random() < 0.25:
        stage.zooms = np.exp(rng.normal(0, 0.25) * np.tanh(spec.times))
    if has_subject:
        stage.actors[Label.OBJECT] = shapes
    return stage


def sample_empty_stage(rng: np.random.Generator, spec: ClipSpec) -> Stage:
    """Return a moving camera in a static scene without a subject."""
    draw = rng.random()
    if draw < 0.35:
        return sample_orbit_stage(rng, spec, has_object=False)
    if draw < 0.7:
        return sample_tracking_stage(rng, spec, has_subject=False)
    kind = str(rng.choice(["panning", "pushed", "carried", "driven", "robot"]))
    camera = sample_moving_camera(rng, len(spec.times), spec.frame_rate, spec.size, kind)
    if rng.random() < 0.35:
        camera = replace(camera, rotations=create_rotation(rng.uniform(-1.6, 1.6)) @ camera.rotations)
    if kind == "driven" or rng.random() < 0.4:
        return Stage(camera, sample_terrain(rng), build_street(rng, camera))
    return Stage(camera, sample_covering(rng, 2.2, 0.1), build_room(rng, camera, 0.6))
