"""The shapes and the ground truth of a person who performs a timeline."""

from dataclasses import replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.hands.anatomy import (
    INDEX_KNUCKLE,
    LITTLE_KNUCKLE,
    MIDDLE_KNUCKLE,
    MIDDLE_TIP,
    THUMB_TIP,
    WRIST,
    build_hand_shapes,
    sample_hand_anatomy,
)
from tools.corpus.hands.arms import ArmMotion, add_tremor, solve_arm
from tools.corpus.hands.timeline import BOTH_SIDES, OTHER_LABEL, Grasp, Stroke, Timeline
from tools.corpus.people.appearance import Person
from tools.corpus.people.shapes import build_person_shapes
from tools.corpus.people.skeleton import Skeleton
from tools.corpus.rendering.annotations import project_points
from tools.corpus.rendering.materials import sample_surface
from tools.corpus.scene import Activity, CameraPath, Cuboid, Limb, Shape

_STROKE_SAMPLE_COUNT = 24
_MIN_SWIPE_VISIBLE_FRACTION = 0.6
_MIN_VISIBLE_FRACTION = 0.3  # Of other strokes, which may include a raise from below the image.
_MIN_VISIBLE_PROBE_COUNT = 2
_MIN_VISIBLE_SAMPLE_COUNT = 3
_MIN_STROKE_FRAME_COUNT = 2
_BOX_MARGIN = 1.1  # Box points lie within this multiple of the image's half size.
_MIN_DEPTH_M = 0.08
_OUTLINE_JOINTS = [WRIST, 2, THUMB_TIP, INDEX_KNUCKLE, 6, 8, MIDDLE_TIP, LITTLE_KNUCKLE, 18, 20]
_PROBE_JOINTS = [WRIST, INDEX_KNUCKLE, MIDDLE_KNUCKLE, LITTLE_KNUCKLE, MIDDLE_TIP - 1]


def animate_person(
    rng: np.random.Generator,
    person: Person,
    skeleton: Skeleton,
    timeline: Timeline,
    times: Float64Array,
    camera: CameraPath,
) -> tuple[list[Shape], list[Activity]]:
    """Return the shapes and activities of `person`, whose arms follow `timeline` at the frames' `times`."""
    strokes = [stroke for stroke in timeline.strokes if _count_frames(stroke, times) >= _MIN_STROKE_FRAME_COUNT]
    # A box covers its whole stroke even if the clip cuts it, so every stroke has samples besides the frames.
    stroke_times = [np.linspace(stroke.times[0], stroke.times[-1], _STROKE_SAMPLE_COUNT) for stroke in strokes]
    sample_times = np.concatenate([times, *stroke_times])
    frame_indices = np.minimum(np.searchsorted(times, sample_times), len(times) - 1)
    poses = timeline.evaluate(sample_times)
    anatomy = sample_hand_anatomy(rng, person.height_m)
    sampled_arms = []
    for side in BOTH_SIDES:
        add_tremor(rng, poses[side], sample_times)
        sampled_arms.append(solve_arm(person, anatomy, skeleton, frame_indices, side, poses[side], camera.positions))
    arms = [arm.select(slice(len(times))) for arm in sampled_arms]

    skeleton = replace(
        skeleton,
        shoulders=np.stack([arm.shoulders for arm in arms], axis=1),
        elbows=np.stack([arm.elbows for arm in arms], axis=1),
        wrists=np.stack([arm.hand_joints[:, WRIST] for arm in arms], axis=1),
    )
    shapes = build_person_shapes(person, skeleton, has_hands=(False, False), has_face=True)
    # Palms are lighter than the face, and hands are nearer to a lit screen.
    hand_skin = person.skin._replace(albedo=min(person.skin.albedo * rng.uniform(0.9, 1.6), 0.95))
    for arm in arms:
        shapes += build_hand_shapes(anatomy, arm.hand_joints, arm.hand_axes, hand_skin)
    shapes += [_build_carried_object(rng, grasp, arms[grasp.side], times) for grasp in timeline.grasps]

    activities = []
    for stroke_index, stroke in enumerate(strokes):
        first_sample = len(times) + stroke_index * _STROKE_SAMPLE_COUNT
        samples = slice(first_sample, first_sample + _STROKE_SAMPLE_COUNT)
        sweeps = [sampled_arms[side].select(samples) for side in stroke.sides]
        activity = _annotate_stroke(stroke, sweeps, arms[stroke.sides[0]], times, camera, frame_indices[samples])
        if activity is not None:
            activities.append(activity)
    return shapes, activities


def _count_frames(stroke: Stroke, times: Float64Array) -> int:
    return int(np.count_nonzero((times >= stroke.times[0]) & (times <= stroke.times[-1])))


def _compute_eccentricities(points: Float64Array, camera: CameraPath, frame_indices: np.ndarray) -> Float64Array:
    """Return the distance of `points` (samples, points, 3) from the image's centre: 1 is the image's border."""
    sampled_camera = replace(
        camera, positions=camera.positions[frame_indices], rotations=camera.rotations[frame_indices]
    )
    pixels, depths = project_points(sampled_camera, points)
    eccentricities = np.abs(2 * pixels / camera.size - 1).max(axis=-1)
    return np.where(depths > _MIN_DEPTH_M, eccentricities, np.inf)


def _annotate_stroke(
    stroke: Stroke,
    sweeps: list[ArmMotion],
    arm: ArmMotion,
    times: Float64Array,
    camera: CameraPath,
    frame_indices: np.ndarray,
) -> Activity | None:
    """Return the activity of `stroke`, or None if its hand is out of view.

    Args:
        stroke: The labelled interval.
        sweeps: The stroke's arms, sampled uniformly over that interval.
        arm: The gesturing arm at `times`.
        times: Of the frames.
        camera: Determines what is in view.
        frame_indices: The frame nearest to every sample of `sweeps`.
    """
    probes = sweeps[0].hand_joints[:, _PROBE_JOINTS]
    is_visible = (_compute_eccentricities(probes, camera, frame_indices) < 1).sum(axis=1) >= _MIN_VISIBLE_PROBE_COUNT
    visible_indices = np.flatnonzero(is_visible)
    if len(visible_indices) < _MIN_VISIBLE_SAMPLE_COUNT:
        return None

    # A hand that rises into view begins its gesture there: an earlier phase would not be observable.
    sample_times = np.linspace(stroke.times[0], stroke.times[-1], _STROKE_SAMPLE_COUNT)
    knot_times = np.array(stroke.times)
    is_swipe = stroke.label.startswith("swipe")
    if not is_swipe:
        knot_times = np.clip(knot_times, sample_times[visible_indices[0]], sample_times[visible_indices[-1]])
    min_visible_fraction = _MIN_SWIPE_VISIBLE_FRACTION if is_swipe else _MIN_VISIBLE_FRACTION
    label = stroke.label if is_visible.mean() >= min_visible_fraction else OTHER_LABEL
    phases = np.interp(times, knot_times, stroke.phases, left=np.nan, right=np.nan)
    if np.isnan(phases).all():
        return None

    outlines = []
    for sweep in sweeps:
        forearm_middles = (sweep.elbows + sweep.hand_joints[:, WRIST]) / 2
        outlines += [sweep.hand_joints[:, _OUTLINE_JOINTS], forearm_middles[:, None], sweep.elbows[:, None]]
    swept_points = np.concatenate(outlines, axis=1)
    box_points = swept_points[_compute_eccentricities(swept_points, camera, frame_indices) < _BOX_MARGIN]
    if len(box_points) < _MIN_VISIBLE_SAMPLE_COUNT:
        return None
    return Activity(
        label=label,
        phases=phases,
        box_points=np.broadcast_to(box_points, (len(times), *box_points.shape)),
        probe_points=arm.hand_joints[:, _PROBE_JOINTS],
        hand=arm.hand_joints[:, [WRIST, MIDDLE_TIP, THUMB_TIP]],
        hand_shapes=arm.hand_shapes,
    )


def _build_carried_object(rng: np.random.Generator, grasp: Grasp, arm: ArmMotion, times: Float64Array) -> Shape:
    """Return a cup or a box that follows the palm during `grasp`, and is static before and after."""
    frame_indices = np.searchsorted(times, np.clip(times, grasp.start_time, grasp.end_time))
    frame_indices = np.minimum(frame_indices, len(times) - 1)
    axes = arm.hand_axes[frame_indices]
    radius_m = rng.uniform(0.025, 0.042)
    centres = arm.hand_joints[frame_indices, MIDDLE_KNUCKLE] - (radius_m + 0.01) * axes[..., 2]
    half_length_m = rng.uniform(0.04, 0.11)
    if rng.random() < 0.5:
        half_axis = half_length_m * axes[..., 0]
        radii = (radius_m, radius_m * rng.uniform(0.7, 1))
        return Limb(centres - half_axis, centres + half_axis, axes[..., 1], radii, sample_surface(rng), 1, 0.2)
    # The axes of a left hand are a reflection.
    rotations = axes * np.sign(np.linalg.det(axes[0]))
    return Cuboid(centres, rotations, (half_length_m, rng.uniform(0.03, 0.08), radius_m), sample_surface(rng))
