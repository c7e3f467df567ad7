"""A hand that turns an object in front of a nearly static camera."""

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.objects import grasps
from tools.corpus.objects.household import build_object, compute_bounds
from tools.corpus.objects.paints import sample_color, sample_covering, sample_fabric, sample_plain, sample_skin_color
from tools.corpus.objects.stage import (
    TABLE_HEIGHT_M,
    UP,
    ClipSpec,
    Label,
    Stage,
    aim_camera,
    build_room_around,
    build_tabletop,
    compute_direction,
    compute_distance,
    sample_fov_deg,
    sample_sign,
    sample_spin,
    sample_wander,
    scatter_objects,
)
from tools.corpus.props.primitives import create_rotation, transform_shapes
from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.scene import Limb, Material, Shape

EMPTY_PROBABILITY = 0.12
FIST_PROBABILITY = 0.08
GRIPPER_PROBABILITY = 0.07
MIN_GRASP_WIDTH_M = 0.035
MAX_GRASP_WIDTH_M = 0.09
THIN_OBJECT_SIZE_M = 0.16
FOREARM_LENGTH_M = 0.27
NOMINAL_GRASP_CENTRE_M = np.array([0, 0.09, -0.03])


def _build_arm(
    rng: np.random.Generator, wrists: Float64Array, axes: Float64Array, direction: Float64Array, skin: Material
) -> list[Shape]:
    """Return a forearm, an upper arm that leaves the image along `direction`, and often a sleeve."""
    forearms = 0.6 * direction - 0.4 * axes[..., 1]
    elbows = wrists + FOREARM_LENGTH_M * forearms
    shoulders = elbows + 1.2 * (direction + rng.normal(0, 0.15, 3))
    girth = rng.uniform(0.85, 1.15)
    lateral_axes = axes[..., 0]
    shapes: list[Shape] = [Limb(wrists, elbows, lateral_axes, (0.029 * girth, 0.046 * girth), skin, 0.78)]
    cloth = sample_plain(rng, sample_color(rng), 0.3, contrast=(0.08, 0.35))
    if rng.random() < 0.2:
        cloth = sample_fabric(rng, 0.3)
    has_sleeve = rng.random() < 0.55
    shapes.append(Limb(elbows, shoulders, lateral_axes, (0.045 * girth, 0.06), cloth if has_sleeve else skin))
    if has_sleeve:
        cuffs = wrists + rng.uniform(0.1, 0.4) ** 2 * forearms
        shapes.append(Limb(cuffs, elbows, lateral_axes, (0.041 * girth, 0.058 * girth), cloth, 0.9, 0.3))
    elif rng.random() < 0.15:
        strap = (wrists + 0.015 * forearms, wrists + 0.035 * forearms)
        shapes.append(Limb(*strap, lateral_axes, (0.034 * girth, 0.035 * girth), cloth, 0.8, 0.1))
    return shapes


def _build_holder(
    rng: np.random.Generator, spec: ClipSpec, size_m: float
) -> tuple[list[Shape], list[Shape], Float64Array, Material]:
    """Return the object's and the holder's shapes in the hand frame, the grasp centre and the arm's material."""
    has_object = rng.random() >= EMPTY_PROBABILITY
    if spec.has_object is not None:
        has_object = spec.has_object
    draw = rng.random()
    skin = sample_plain(rng, sample_skin_color(rng), rng.uniform(0.1, 0.3), rng.uniform(0, 0.15), (0.04, 0.16))
    target = build_object(spec.object_seeds, size_m)
    grasp_width_m = np.ptp(compute_bounds(target.shapes[0]), axis=0).min()
    # A thin object is enlarged, so that it protrudes from the hand.
    scale = float(np.clip(grasp_width_m, MIN_GRASP_WIDTH_M, MAX_GRASP_WIDTH_M) / grasp_width_m)
    target = build_object(spec.object_seeds, min(scale * size_m, max(size_m, THIN_OBJECT_SIZE_M)))
    shapes, centre, half_sizes = grasps.position_object(rng, spec, target)
    if draw < FIST_PROBABILITY:
        holder = grasps.build_fist(rng, skin, centre)
    elif draw < FIST_PROBABILITY + GRIPPER_PROBABILITY:
        skin = sample_plain(rng, np.full(3, sample_log_uniform(rng, 0.015, 0.6)), 0.3, 0.3)
        holder = grasps.build_gripper(skin, centre, half_sizes)
    else:
        holder = grasps.build_hand(rng, spec, skin, (centre, half_sizes) if has_object else None)
    if not has_object:
        return [], holder, NOMINAL_GRASP_CENTRE_M, skin
    return shapes, holder, centre, skin


def sample_in_hand_stage(rng: np.random.Generator, spec: ClipSpec, is_tracked: bool = False) -> Stage:
    """Return a held object above a desk or a floor, or in a room. The camera follows it if `is_tracked`."""
    holder_rng, scenery_rng = rng.spawn(2)
    size_m = rng.uniform(0.07, 0.22)
    fov_deg = sample_fov_deg(rng, spec)
    view_height_m = (size_m + 0.03) / rng.uniform(0.25, 1.05)
    distance = compute_distance(spec, fov_deg, view_height_m, 1)
    elevation = np.radians(rng.uniform(-5, 30) if rng.random() < 0.35 else rng.uniform(30, 80))
    centre = (TABLE_HEIGHT_M + 0.05 + 0.5 * size_m + rng.uniform(0, 0.5) ** 2) * UP
    amplitude_m = view_height_m * (rng.uniform(0.2, 0.6) if is_tracked else sample_log_uniform(rng, 0.015, 0.16))
    path = centre + amplitude_m * sample_wander(rng, spec, rng.uniform(0.25, 0.7))
    path[:, 2] += max(centre[2] - 0.03 - path[:, 2].min(), 0)
    unsteadiness = 0.0 if rng.random() < 0.35 else sample_log_uniform(rng, 0.1, 1)
    positions = centre + distance * compute_direction(0.0, elevation)
    positions = positions + unsteadiness * 0.03 * distance * sample_wander(rng, spec, 0.6)
    targets = centre + 0.85 * (path - centre) if is_tracked else path.mean(axis=0)
    if is_tracked:
        positions = positions + rng.uniform(0.3, 0.9) * (path - centre)
    camera = aim_camera(rng, spec, positions, targets, fov_deg, 0.5 * unsteadiness, 0.18)

    # The arm enters at `entry` radians from the bottom of the image, and does not descend into the table.
    right, down, forward = camera.rotations[len(spec.times) // 2].T
    entry = rng.normal(0, 1.1) if rng.random() < 0.7 else rng.uniform(-np.pi, np.pi)
    direction = np.cos(entry) * down + np.sin(entry) * right + rng.uniform(-0.4, 0.35) * forward
    has_table = rng.random() < 0.65
    if has_table:
        direction[2] = max(direction[2], -0.15 if elevation > 0.4 else -0.4)
    direction /= np.linalg.norm(direction)
    y_axis = -direction + rng.normal(0, 0.2, 3)
    y_axis /= np.linalg.norm(y_axis)
    x_axis = np.cross(y_axis, -forward)
    x_axis /= np.linalg.norm(x_axis)
    # A roll of 0 shows the back of the hand, which hides the object; a positive one shows the side of the thumb.
    roll = rng.uniform(1.3, 3.3) if rng.random() < 0.88 else rng.uniform(-2.8, -1.3)
    handedness = sample_sign(rng)
    axes = np.stack([x_axis, y_axis, np.cross(x_axis, y_axis)], axis=1) @ create_rotation(handedness * roll, 1)
    axes = sample_spin(rng, spec, y_axis + rng.normal(0, 0.45, 3), sample_log_uniform(rng, 10, 120)) @ axes

    shapes, holder, grasp_centre, skin = _build_holder(holder_rng, spec, size_m)
    # A left hand is a reflection. A half turn takes the object to the same position without mirroring it.
    mirror = np.diag([handedness, 1, 1])
    holder = transform_shapes(holder, (0, 0, 0), mirror)
    half_turn = np.diag([handedness, 1, handedness])
    shapes = transform_shapes(shapes, mirror @ grasp_centre - half_turn @ grasp_centre, half_turn)
    wrists = path - axes @ (mirror @ grasp_centre)
    holder = transform_shapes(holder, wrists, axes) + _build_arm(holder_rng, wrists, axes, direction, skin)

    scenery = build_room_around(scenery_rng, distance + 0.4) if elevation < 1.1 else []
    clutter: list[Shape] = []
    if has_table:
        radius_m = scenery_rng.uniform(0.45, 0.9)
        scenery += build_tabletop(scenery_rng, TABLE_HEIGHT_M, radius_m, 0.15)
        count = max(int(scenery_rng.integers(-3, 8)), 0)
        clutter = scatter_objects(scenery_rng, count, TABLE_HEIGHT_M, (0.2, 0.75 * radius_m), camera)
    actors = {Label.BACKGROUND: clutter, Label.OBJECT: transform_shapes(shapes, wrists, axes), Label.HAND: holder}
    return Stage(camera, sample_covering(scenery_rng, 1.8, 0.08), scenery, actors, (centre, 0.45))
