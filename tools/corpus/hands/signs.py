"""Named gestures that the built-in model must ignore, and that users may teach. Angles are in degrees."""

from collections.abc import Sequence

import numpy as np

from tools.corpus.hands.anatomy import HandShape
from tools.corpus.hands.performer import Performer
from tools.corpus.hands.timeline import (
    BOTH_SIDES,
    ELBOW_LIFT,
    FORWARD,
    OUTWARD,
    PITCH,
    POSITION,
    ROLL,
    TILT,
    UP,
    YAW,
    blend_shape,
    create_pose,
    offset_pose,
)

_SHOULDER_M = np.array([0.18, 0, 0])
_ARM_LENGTH_M = 0.56


def perform_thumbs_up(performer: Performer, side: int) -> None:
    """Show a fist with the thumb up."""
    _perform_thumb_sign(performer, side, "thumbs_up", 1)


def perform_thumbs_down(performer: Performer, side: int) -> None:
    """Show a fist with the thumb down."""
    _perform_thumb_sign(performer, side, "thumbs_down", -1)


def _perform_thumb_sign(performer: Performer, side: int, label: str, direction: int) -> None:
    rng = performer.rng
    wrist = performer.sample_wrist(side)
    wrist[UP] += 0.06 if direction > 0 else 0.12
    elbow_lift = rng.uniform(0, 0.5) if direction > 0 else rng.uniform(0.6, 3)
    pose = create_pose(wrist, HandShape.THUMB_OUT, roll=direction * 85, pitch=8, yaw=rng.uniform(0, 55))
    pose = performer.perturb(pose)
    pose[ELBOW_LIFT] = elbow_lift

    style = rng.choice(["raise", "turn", "shift"], p=[0.25, 0.45, 0.3])
    if style == "turn":
        offsets = {ROLL: -direction * rng.uniform(30, 100), PITCH: rng.uniform(0, 35), ELBOW_LIFT: -0.6 * elbow_lift}
        shape = performer.choose_shape(HandShape.FIST, HandShape.FIST, HandShape.THUMB_OUT)
        performer.prepare([side], blend_shape(offset_pose(pose, offsets), shape))
    elif style == "shift":
        shape = performer.choose_shape(HandShape.FIST, HandShape.THUMB_OUT)
        start_pose = offset_pose(pose, {UP: -direction * rng.uniform(0, 0.14)})
        performer.prepare([side], blend_shape(start_pose, shape))

    timeline = performer.timeline
    start_time = timeline.time
    duration_s = performer.sample_duration(0.4, 0.7)
    timeline.move([side], pose, duration_s)
    if rng.random() < 0.7:
        timeline.time -= rng.uniform(0, 0.9) * duration_s
        pose[POSITION] += performer.sample_push(side, wrist, rng.uniform(0.05, 0.22))
        pose[UP] += direction * rng.uniform(0, 0.05)
        timeline.move([side], pose, performer.sample_duration(0.45, 0.7))
    timeline.label_since(label, [side], start_time)
    performer.hold(0.3, 1)
    performer.lower([side])


def perform_swipe_up(performer: Performer, side: int) -> None:
    """Sweep a flat hand upward."""
    _perform_vertical_swipe(performer, side, "swipe_up", 1)


def perform_swipe_down(performer: Performer, side: int) -> None:
    """Sweep a flat hand downward."""
    _perform_vertical_swipe(performer, side, "swipe_down", -1)


def _perform_vertical_swipe(performer: Performer, side: int, label: str, direction: int) -> None:
    rng = performer.rng
    roll = rng.choice([100, 165, 165]) if direction > 0 else rng.choice([0, 0, 80])
    pose = create_pose(performer.sample_wrist(side), HandShape.OPEN, roll=roll, pitch=20, yaw=rng.uniform(0, 75))
    pose = offset_pose(performer.perturb(pose), {UP: 0.06})
    half_length_m = direction * rng.uniform(0.7, 1.3) * min(0.6 * performer.workspace.half_width_m, 0.2)
    half_turn = direction * rng.uniform(0, 35)
    performer.prepare([side], offset_pose(pose, {UP: -half_length_m, PITCH: -half_turn}))
    end_pose = offset_pose(pose, {UP: half_length_m, PITCH: half_turn, OUTWARD: rng.normal(0, 0.025)})
    performer.move([side], end_pose, performer.sample_duration(0.4, 0.85), label)
    performer.hold(0.1, 0.6)
    performer.lower([side])


def perform_beckon(performer: Performer, side: int) -> None:
    """Curl the hand toward the body repeatedly, with the palm up."""
    rng = performer.rng
    shape = performer.choose_shape(HandShape.OPEN, HandShape.OPEN, HandShape.POINTING)
    pose = create_pose(performer.sample_wrist(side), shape, roll=165, pitch=rng.uniform(5, 50), yaw=15)
    pose = offset_pose(performer.perturb(pose), {FORWARD: 0.06})
    offsets = {PITCH: rng.uniform(20, 60), FORWARD: -rng.uniform(0.01, 0.15), UP: rng.uniform(0, 0.08)}
    curled_pose = blend_shape(offset_pose(pose, offsets), HandShape.FOLDED, rng.uniform(0.5, 1))
    performer.prepare([side], pose)
    _alternate_poses(performer, "beckon", [side], [curled_pose, pose], rng.integers(2, 4), rng.uniform(0.2, 0.4))
    performer.lower([side])


def perform_point(performer: Performer, side: int) -> None:
    """Point in a random direction."""
    rng = performer.rng
    wrist = performer.sample_wrist(side)
    yaw = rng.uniform(-60, 50)
    wrist += rng.uniform(0.05, 0.22) * np.array([-np.sin(np.radians(yaw)), np.cos(np.radians(yaw)), 0.3])
    pose = create_pose(wrist, HandShape.POINTING, roll=rng.uniform(0, 80), pitch=rng.uniform(0, 50), yaw=yaw)
    performer.move([side], pose, performer.sample_duration(0.5, 0.8), "point")
    performer.hold(0.3, 1.2)
    performer.lower([side])


def perform_circle(performer: Performer, side: int) -> None:
    """Draw one or two circles in the frontal plane."""
    rng = performer.rng
    shape = performer.choose_shape(HandShape.POINTING, HandShape.POINTING, HandShape.OPEN, HandShape.TWO_FINGERS)
    pose = performer.perturb(create_pose(performer.sample_wrist(side), shape, pitch=rng.uniform(25, 80), roll=20))
    radius_m = rng.uniform(0.2, 0.45) * performer.workspace.half_width_m
    direction = rng.choice([-1, 1])
    performer.prepare([side], pose)
    start_time = performer.timeline.time
    sines = {OUTWARD: direction * radius_m * rng.uniform(0.8, 1.2), TILT: direction * rng.uniform(0, 12)}
    cosines = {UP: radius_m, PITCH: rng.uniform(0, 15)}
    performer.timeline.oscillate([side], rng.uniform(0.7, 1.4), rng.uniform(1.3, 2.3), sines, cosines)
    performer.timeline.label_since("circle", [side], start_time)
    performer.lower([side])


def perform_grab(performer: Performer, side: int) -> None:
    """Close a spread hand and pull it back."""
    rng = performer.rng
    pose = create_pose(performer.sample_wrist(side), HandShape.SPREAD, pitch=rng.uniform(10, 65), roll=30)
    pose = offset_pose(performer.perturb(pose, 14), {FORWARD: 0.08})
    performer.prepare([side], pose)
    closed_pose = offset_pose(pose, {FORWARD: -rng.uniform(0, 0.18), UP: -rng.uniform(0, 0.05), PITCH: -10})
    shape = performer.choose_shape(HandShape.FIST, HandShape.FIST, HandShape.PINCH)
    performer.move([side], blend_shape(closed_pose, shape), performer.sample_duration(0.3, 0.6), "grab")
    performer.hold(0.2, 0.7)
    performer.lower([side])


def perform_clap(performer: Performer, side: int) -> None:
    """Clap two to five times."""
    rng = performer.rng
    wrist = performer.sample_wrist(side)
    wrist[OUTWARD] = 0.025
    wrist[UP] -= 0.04
    closed_pose = create_pose(wrist, HandShape.OPEN, roll=90, pitch=rng.uniform(15, 75), elbow_lift=0.5)
    separation_m = rng.uniform(0.04, 0.12) if rng.random() < 0.6 else rng.uniform(0.12, 0.45)
    open_pose = offset_pose(closed_pose, {OUTWARD: separation_m, YAW: -rng.uniform(5, 30)})
    performer.prepare(BOTH_SIDES, open_pose)
    duration_s = rng.uniform(0.12, 0.2) + 0.8 * separation_m
    cycle_count = rng.integers(2, 6 if separation_m < 0.12 else 4)
    _alternate_poses(performer, "clap", BOTH_SIDES, [closed_pose, open_pose], cycle_count, duration_s)
    performer.lower(BOTH_SIDES)


def perform_punch(performer: Performer, side: int) -> None:
    """Punch once or twice from a guard."""
    rng = performer.rng
    guard_pose = create_pose((0.14, 0.2, rng.uniform(-0.15, 0.08)), HandShape.FIST, roll=80, alignment=0.9)
    target = rng.uniform((-0.1, 0.5, -0.05), (0.35, 0.56, 0.15))
    extended_pose = create_pose(target, HandShape.FIST, roll=rng.uniform(0, 60), alignment=0.9, elbow_lift=0.7)
    sides = [side, 1 - side] if rng.random() < 0.6 else [side]
    performer.prepare(sides, guard_pose)
    _alternate_poses(
        performer, "punch", [side], [extended_pose, guard_pose], rng.integers(1, 3), rng.uniform(0.2, 0.45)
    )
    performer.lower(sides)


def perform_cross_arms(performer: Performer, side: int) -> None:
    """Cross the forearms in front of the chest."""
    rng = performer.rng
    wrist = rng.uniform((-0.12, 0.17, -0.22), (-0.04, 0.28, 0.1))
    shape = performer.choose_shape(HandShape.FIST, HandShape.OPEN, HandShape.RELAXED)
    pose = create_pose(wrist, shape, roll=90, pitch=40, yaw=60, alignment=1, elbow_lift=0.6)
    performer.move(BOTH_SIDES, pose, performer.sample_duration(0.55, 0.9), "cross_arms")
    performer.hold(0.4, 1.2)
    performer.lower(BOTH_SIDES)


def perform_raise_arm(performer: Performer, side: int) -> None:
    """Raise one straight arm, sideways or forward, and lower it."""
    _raise_straight_arms(performer, "raise_arm", [side], np.clip(performer.rng.uniform(-30, 120), 5, 85))


def perform_raise_arms(performer: Performer, side: int) -> None:
    """Raise both straight arms sideways, and lower them."""
    _raise_straight_arms(performer, "raise_arms", BOTH_SIDES, performer.rng.uniform(0, 30))


def _raise_straight_arms(performer: Performer, label: str, sides: Sequence[int], plane_deg: float) -> None:
    """Append an arc about the shoulder, in the plane of elevation `plane_deg` (0 is sideways, 90 is forward)."""
    rng = performer.rng
    timeline = performer.timeline
    plane = np.radians(plane_deg)
    peak_elevation_deg = rng.uniform(85, 175)
    roll = rng.uniform(0, 90)
    reach_m = _ARM_LENGTH_M * rng.uniform(0.95, 1.15)
    poses = [timeline.rest_poses[sides[0]]]
    for elevation_deg in np.linspace(0, peak_elevation_deg, 5)[1:]:
        elevation = np.radians(elevation_deg)
        direction = np.array([np.sin(elevation) * np.cos(plane), np.sin(elevation) * np.sin(plane), -np.cos(elevation)])
        wrist = _SHOULDER_M + reach_m * direction
        pitch = elevation_deg - 90
        poses.append(create_pose(wrist, HandShape.OPEN, roll=roll, pitch=pitch, yaw=plane_deg - 90, alignment=1))

    start_time = timeline.time
    for path in (poses[1:], poses[-2::-1]):
        # Submovements that overlap by two thirds merge into one smooth arc.
        step_s = rng.uniform(0.12, 0.24)
        for pose in path:
            timeline.move(sides, pose, 3 * step_s)
            timeline.time -= 2 * step_s
        timeline.time += rng.uniform(1.5, 3) * step_s
    timeline.label_since(label, sides, start_time)


def _alternate_poses(
    performer: Performer, label: str, sides: Sequence[int], poses: list[np.ndarray], cycle_count: int, step_s: float
) -> None:
    """Append one stroke that cycles through `poses`, at about `step_s` per pose."""
    start_time = performer.timeline.time
    for pose in poses * int(cycle_count):
        performer.timeline.move(sides, pose, step_s * performer.rng.uniform(0.9, 1.1))
    performer.timeline.label_since(label, sides, start_time)
