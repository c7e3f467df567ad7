"""The gestures that the built-in model recognizes: swipes, stop and wave. Angles are in degrees."""

import numpy as np

from tools.corpus.hands.anatomy import HandShape
from tools.corpus.hands.performer import Performer
from tools.corpus.hands.timeline import (
    ALIGNMENT,
    BOTH_SIDES,
    FORWARD,
    LEFT,
    OUTWARD,
    PITCH,
    POSITION,
    RIGHT,
    ROLL,
    TILT,
    UP,
    YAW,
    Stroke,
    blend_shape,
    create_pose,
    offset_pose,
)

_FOREARM_LENGTH_M = 0.26
_INWARD_SWIPE_PROBABILITY = 0.7
_WAVE_PHASES = (0, 0.25, 0.75, 1)


def perform_swipe_left(performer: Performer, side: int) -> None:
    """Swipe to the performer's left. The direction, not `side`, determines the likelier hand."""
    _perform_swipe(performer, "swipe_left", RIGHT)


def perform_swipe_right(performer: Performer, side: int) -> None:
    """Swipe to the performer's right. The direction, not `side`, determines the likelier hand."""
    _perform_swipe(performer, "swipe_right", LEFT)


def _perform_swipe(performer: Performer, label: str, inward_side: int) -> None:
    rng = performer.rng
    is_inward = rng.random() < _INWARD_SWIPE_PROBABILITY
    side = inward_side if is_inward else 1 - inward_side
    outer_wrist = performer.sample_wrist(side, rng.uniform(0.4, 0.9))
    outer_wrist[FORWARD] += rng.uniform(0, 0.04)
    length_m = min(performer.workspace.half_width_m * rng.triangular(0.6, 1.4, 2), 0.6)
    roll = rng.uniform(60, 105) if rng.random() < 0.65 else rng.uniform(-5, 60)
    shape = HandShape.OPEN
    if rng.random() < 0.1:
        shape = performer.choose_shape(HandShape.RELAXED, HandShape.TWO_FINGERS, HandShape.SPREAD)
    outer_pose = performer.perturb(
        create_pose(outer_wrist, shape, roll=roll, pitch=82, elbow_lift=rng.uniform(-0.2, 0.3))
    )
    outer_pose = blend_shape(outer_pose, HandShape.SPREAD, 0.6 * rng.random() ** 2)
    offsets = {OUTWARD: -length_m, FORWARD: rng.normal(0, 0.03), UP: rng.normal(0, 0.07) * length_m}
    offsets[ROLL] = rng.uniform(-0.15, 0.9) * (105 - roll)

    style = rng.choice(["translation", "elbow", "horizontal"], p=[0.52, 0.3, 0.18])
    if style == "translation":
        offsets[TILT] = rng.uniform(-25, 5)
    elif style == "elbow":
        outer_pose[TILT] += rng.uniform(0, 25)
        offsets[TILT] = -rng.uniform(30, 80)
        offsets[OUTWARD] *= 0.8
        offsets[UP] -= rng.uniform(0, 0.25) * length_m
    else:
        outer_pose[ROLL] = rng.uniform(70, 105)
        outer_pose[PITCH] = rng.uniform(5, 55)
        outer_pose[YAW] = rng.uniform(-35, 10)
        outer_pose[UP] += 0.05
        offsets[ROLL] = 0
        offsets[YAW] = rng.uniform(40, 100)
        offsets[OUTWARD] *= 0.75
    inner_pose = offset_pose(outer_pose, offsets)

    performer.prepare([side], outer_pose if is_inward else inner_pose)
    timeline = performer.timeline
    start_time = timeline.time
    duration_s = performer.sample_duration(0.42, 1.15)
    performer.move([side], inner_pose if is_inward else outer_pose, duration_s, label)
    if style == "elbow":
        # Half a period lifts the middle of the path into an arc.
        timeline.time = start_time
        timeline.oscillate([side], 0.5 / duration_s, 0.5, {UP: rng.uniform(0.02, 0.1) * length_m})
    performer.hold(-0.08, 0.6)
    performer.lower([side])


def perform_stop(performer: Performer, side: int) -> None:
    """Show the open palm to the camera, by a raise, a flip, a push or a combination, and hold it."""
    rng = performer.rng
    timeline = performer.timeline
    wrist = performer.sample_wrist(side)
    wrist[FORWARD] -= rng.uniform(0, 0.06)
    palm_pose = create_pose(wrist, HandShape.OPEN, pitch=86, tilt=-4, roll=5, elbow_lift=rng.uniform(0, 0.6))
    palm_pose = blend_shape(performer.perturb(palm_pose, 7), HandShape.SPREAD, rng.random() ** 2.5)

    style = rng.choice(["raise", "flip", "push"], p=[0.36, 0.5, 0.14])
    if style == "flip":
        shape = performer.choose_shape(HandShape.FIST, HandShape.FIST, HandShape.OPEN, HandShape.RELAXED)
        offsets = {PITCH: -rng.uniform(45, 100), UP: rng.uniform(-0.04, 0.06), FORWARD: rng.uniform(-0.05, 0.02)}
        performer.prepare([side], blend_shape(offset_pose(palm_pose, offsets), shape))
    elif style == "push":
        performer.prepare([side], offset_pose(palm_pose, {PITCH: rng.uniform(-20, 10)}))

    start_time = timeline.time
    has_push = style == "push" or rng.random() < (0.8 if style == "flip" else 0.55)
    if style != "push":
        duration_s = performer.sample_duration(0.25, 0.5) if style == "flip" else performer.sample_duration(0.45, 0.75)
        if not has_push:
            palm_pose[POSITION] += performer.sample_push(side, wrist, rng.uniform(0.02, 0.12))
        timeline.move([side], palm_pose, duration_s)
        if has_push:
            timeline.time -= rng.uniform(-0.15, 0.7) * duration_s
    if has_push:
        pushed_pose = offset_pose(palm_pose, {PITCH: rng.normal(0, 5), TILT: rng.normal(0, 4)})
        pushed_pose[POSITION] += performer.sample_push(side, wrist, rng.uniform(0.1, 0.28))
        timeline.move([side], pushed_pose, performer.sample_duration(0.4, 0.9))
    timeline.label_since("stop", [side], start_time)
    performer.hold(0.4, 1.3)
    performer.lower([side])


def perform_wave(performer: Performer, side: int) -> None:
    """Raise one hand, swing it from side to side and lower it."""
    _perform_wave(performer, "wave", [side])


def perform_wave_both_arms(performer: Performer, side: int) -> None:
    """Wave with both arms in mirror symmetry."""
    _perform_wave(performer, "wave_both_arms", BOTH_SIDES)


def _perform_wave(performer: Performer, label: str, sides: list[int] | tuple[int, ...]) -> None:
    rng = performer.rng
    timeline = performer.timeline
    wrist = performer.sample_wrist(sides[0], rng.uniform(0.35, 0.85))
    is_distant = performer.workspace.camera_position[FORWARD] > 1.2
    is_overhead = is_distant and rng.random() < 0.3
    if is_overhead:
        wrist = rng.uniform((0.25, 0.03, 0.33), (0.42, 0.2, 0.5))
    elif is_distant:
        wrist = rng.uniform((0.24, 0.08, -0.06), (0.48, 0.3, 0.3))
    pose = create_pose(wrist, HandShape.OPEN, pitch=85, roll=rng.uniform(-5, 30), elbow_lift=rng.uniform(0.1, 0.8))
    pose = blend_shape(performer.perturb(pose), HandShape.SPREAD, rng.random())
    pose[ALIGNMENT] = rng.uniform(0, 0.3)

    frequency_hz = rng.uniform(1, 2.2) if is_overhead else rng.uniform(1.3, 3.3)
    forearm_deg = rng.uniform(3, 27) * (2 / frequency_hz) ** 0.5
    wrist_deg = rng.uniform(max(20 - forearm_deg, 2), 28)
    lever_m = _FOREARM_LENGTH_M * (1.7 if is_overhead else 1)
    direction = rng.choice([-1, 1])
    swing_m = direction * min(lever_m * np.radians(forearm_deg), 0.6 * performer.workspace.half_width_m)
    sines = {OUTWARD: swing_m, UP: -swing_m * rng.uniform(-0.1, 0.35), ROLL: rng.normal(0, 9)}
    sines[TILT] = direction * (0.8 * forearm_deg + 0.8 * wrist_deg)
    # The hand lags behind the forearm.
    cosines = {TILT: -direction * wrist_deg * rng.uniform(0, 0.6)}

    times = [timeline.time]
    timeline.move(sides, pose, rng.uniform(0.4, 0.85))
    timeline.time -= rng.uniform(0.03, 0.18)
    times.append(timeline.time)
    cycle_count = rng.uniform(2, min(5, 2.4 * frequency_hz))
    timeline.oscillate(sides, frequency_hz, cycle_count, sines, cosines)
    timeline.time -= rng.uniform(0, 0.18)
    times.append(timeline.time)
    timeline.move(sides, timeline.rest_poses[sides[0]], rng.uniform(0.45, 0.9))
    times.append(timeline.time)
    timeline.strokes.append(Stroke(label, sides, times, _WAVE_PHASES))
