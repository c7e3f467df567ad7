"""Everyday hand movements, which are all labelled ``other``. Angles are in degrees."""

from tools.corpus.hands.anatomy import HandShape
from tools.corpus.hands.performer import DESK_WRIST_M, Performer
from tools.corpus.hands.timeline import (
    BOTH_SIDES,
    FORWARD,
    OTHER_LABEL,
    OUTWARD,
    PITCH,
    POSITION,
    ROLL,
    UP,
    Grasp,
    blend_shape,
    create_pose,
    offset_pose,
)


def touch_head(performer: Performer, side: int) -> None:
    """Touch or scratch the face, or stroke the hair."""
    rng = performer.rng
    timeline = performer.timeline
    is_hair = rng.random() < 0.35
    if is_hair:
        wrist = rng.uniform((0.1, 0.04, 0.12), (0.17, 0.14, 0.3))
    else:
        wrist = rng.uniform((0.02, 0.14, -0.04), (0.1, 0.19, 0.14))
    shape = performer.choose_shape(
        HandShape.RELAXED, HandShape.GRIP, HandShape.POINTING, HandShape.FIST, HandShape.OPEN
    )
    pose = create_pose(wrist, shape, roll=rng.uniform(95, 175), pitch=95, tilt=-20, elbow_lift=0.2 + is_hair)
    pose = performer.perturb(pose, 12)
    performer.move([side], pose, rng.uniform(0.5, 1.1))
    start_time = timeline.time
    if rng.random() < 0.5:
        amplitudes = {UP: rng.uniform(0, 0.015), OUTWARD: rng.normal(0, 0.006), PITCH: rng.uniform(0, 8)}
        timeline.oscillate([side], rng.uniform(2, 4), rng.uniform(2, 4), amplitudes)
    else:
        offsets = {FORWARD: -0.1 * is_hair, UP: rng.normal(0, 0.04), OUTWARD: rng.uniform(0, 0.03)}
        timeline.move([side], offset_pose(pose, offsets), rng.uniform(0.4, 1.2))
    timeline.label_since(OTHER_LABEL, [side], start_time)
    performer.lower([side])


def drink(performer: Performer, side: int) -> None:
    """Lift a cup to the mouth, tip it and put it down."""
    rng = performer.rng
    table_pose = create_pose(DESK_WRIST_M + rng.normal(0, 0.04, 3), HandShape.GRIP, roll=90, yaw=20)
    mouth_pose = create_pose((0.1, 0.17, 0.08), HandShape.GRIP, roll=90, pitch=25, yaw=55, elbow_lift=0.5)
    performer.move([side], table_pose, rng.uniform(0.4, 0.7))
    grasp_time = performer.timeline.time
    performer.move([side], performer.perturb(mouth_pose), rng.uniform(0.7, 1.2))
    performer.move([side], offset_pose(mouth_pose, {UP: 0.05, ROLL: -35, PITCH: 15}), rng.uniform(0.5, 1))
    performer.hold(0, 0.6)
    performer.move([side], table_pose, rng.uniform(0.8, 1.3))
    performer.timeline.grasps.append(Grasp(side, grasp_time, performer.timeline.time))
    performer.lower([side])


def move_object(performer: Performer, side: int) -> None:
    """Reach for an object on a table, lift or slide it, and put it down elsewhere."""
    rng = performer.rng
    timeline = performer.timeline
    shape = performer.choose_shape(HandShape.GRIP, HandShape.PINCH)
    source = rng.uniform((-0.05, 0.28, -0.3), (0.4, 0.48, -0.27))
    pose = create_pose(source, shape, roll=rng.uniform(0, 90), pitch=-10, alignment=0.6)
    performer.move([side], blend_shape(pose, HandShape.RELAXED), rng.uniform(0.5, 1))
    timeline.move([side], pose, rng.uniform(0.15, 0.3))
    grasp_time = timeline.time
    target_pose = offset_pose(pose, {OUTWARD: rng.normal(0, 0.15), FORWARD: rng.normal(0, 0.06)})
    if rng.random() < 0.75:
        offsets = {UP: rng.uniform(0.05, 0.4), ROLL: rng.uniform(0, 60), PITCH: rng.uniform(0, 40)}
        performer.move([side], offset_pose((pose + target_pose) / 2, offsets), rng.uniform(0.5, 1))
        performer.hold(-0.3, 0.6)
    performer.move([side], target_pose, rng.uniform(0.5, 1.1))
    timeline.grasps.append(Grasp(side, grasp_time, timeline.time))
    performer.hold(0, 0.3)
    performer.lower([side])


def type_on_keyboard(performer: Performer, side: int) -> None:
    """Make small, quick movements of both hands at desk height."""
    rng = performer.rng
    timeline = performer.timeline
    pose = create_pose((0.11, 0.32, rng.uniform(-0.32, -0.2)), HandShape.RELAXED, roll=15, yaw=15)
    performer.move(BOTH_SIDES, pose, rng.uniform(0.4, 0.8))
    start_time = timeline.time
    for _ in range(rng.integers(6, 12)):
        key_pose = blend_shape(performer.perturb(pose, 5), HandShape.GRIP, rng.random())
        key_pose[POSITION] += rng.normal(0, 0.012, 3)
        timeline.move([rng.integers(2)], key_pose, rng.uniform(0.1, 0.25))
    timeline.label_since(OTHER_LABEL, BOTH_SIDES, start_time)
    performer.lower(BOTH_SIDES)


def gesticulate(performer: Performer, side: int) -> None:
    """Make the beats that accompany speech, with one hand or both."""
    rng = performer.rng
    sides = [side, 1 - side] if rng.random() < 0.5 else [side]
    centre = performer.sample_wrist(side, rng.uniform(0.3, 0.7)) - (0, 0, rng.uniform(0, 0.15))
    amplitude_m = rng.uniform(0.015, 0.06)
    for beat_index in range(rng.integers(3, 7)):
        shape = performer.choose_shape(HandShape.RELAXED, HandShape.SPREAD, HandShape.PINCH, HandShape.GRIP)
        wrist = centre + rng.normal(0, amplitude_m, 3)
        pose = create_pose(wrist, shape, roll=rng.uniform(70, 170), pitch=rng.uniform(5, 60), yaw=rng.normal(15, 20))
        moving_sides = sides[:1] if beat_index and rng.random() < 0.3 else sides
        performer.move(moving_sides, pose, rng.uniform(0.25, 0.6) + 0.25 * (beat_index == 0))
        performer.hold(-0.1, 0.2)
    performer.lower(sides)


def fidget(performer: Performer, side: int) -> None:
    """Move through one to four random poses. A single pose is a hand that is raised and lowered."""
    rng = performer.rng
    outward = rng.uniform(0, 0.9)
    for _ in range(rng.integers(1, 5)):
        wrist = performer.sample_wrist(side, outward) + rng.normal(0, (0.04, 0.06, 0.08))
        shape = HandShape(rng.integers(len(HandShape)))
        # An open palm that faces forward would be a stop.
        min_roll = 70 if shape in (HandShape.OPEN, HandShape.SPREAD, HandShape.RELAXED) else 0
        pose = create_pose(wrist, shape, roll=rng.uniform(min_roll, 170), pitch=rng.uniform(-10, 90), alignment=0.4)
        performer.move([side], performer.perturb(pose, 15), rng.uniform(0.4, 1.1))
        performer.hold(-0.15, 0.5)
    performer.lower([side])
