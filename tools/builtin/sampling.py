"""Sample training windows from the corpus: on and near its subjects, and where the current classifier is drawn to."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.features.patches import WindowPatches
from flow_recognition.events.filter.particles import resample_systematic
from flow_recognition.events.model.classifier import FIRST_EVENT_CLASS, Classifier, Regression
from tools.builtin.corpus import CorpusClip
from tools.builtin.labels import ASPECT, BODY_LABELS, PHASE_CLASS_COUNTS
from tools.builtin.targets import CAPTURE_RADII, Subject, Windows, compute_targets, find_subjects

_FRAME_SAMPLING_RATE_HZ = 4.5
_OTHER_ASPECT_RANGE = 0.5, 1.8

# Data augmentation
_GAIT_LOG_RATE = 0, 0.06
_GESTURE_LOG_RATE = -0.1, 0.27
"""The mean and the standard deviation of the log playback rate."""
_LOG_SIDE_STD = 0.06
_LOG_FLOW_GAIN_STD = 0.2
_LOG_APPEARANCE_GAIN_STD = 0.3
_APPEARANCE_DROPOUT_PROBABILITY = 0.06

# Mean numbers of windows in a frame
_POSITIVES_PER_BODY = 5.0
_POSITIVES_PER_GESTURE = 16.0
_NEAR_TO_POSITIVE_RATIO = 0.5
_IDLE_WINDOWS_PER_GESTURE = 0.8
_RANDOM_WINDOW_COUNT = 8
_MINING_WINDOW_COUNT = 16
_MINED_WINDOW_COUNT = 6
_CARRIED_WINDOW_COUNT = 4

_EXTENT_RANGE_HEIGHTS = 0.15, 1.4
_MINING_JITTER_STDS = np.array([0.04, 0.04, 0.08])


def sample_windows(
    clips: Iterable[CorpusClip],
    classifier: Classifier | None,
    rng: np.random.Generator,
    other_aspect_probability: float,
) -> Iterator[tuple[WindowPatches, NDArray[np.void]]]:
    """Yield the patches and the targets of one frame's windows at a time.

    Args:
        clips: Each is played once.
        classifier: If given, hard negatives are mined with it.
        rng: The source of randomness.
        other_aspect_probability: The fraction of the frames whose windows have a random aspect, as users' models do.
    """
    for clip in clips:
        carried_poses = np.zeros((0, 3))
        for frame_index, context in play_clip(clip, rng):
            is_builtin_aspect = rng.random() >= other_aspect_probability
            aspect = ASPECT if is_builtin_aspect else np.exp(rng.uniform(*np.log(_OTHER_ASPECT_RANGE)))
            subjects = find_subjects(clip.annotations, frame_index, context.field, aspect)
            pose_groups = [_draw_random_poses(context, _RANDOM_WINDOW_COUNT, rng)]
            pose_groups += [_draw_subject_poses(subject, rng) for subject in subjects if subject.is_clear]
            if classifier and is_builtin_aspect:
                mined_poses, carried_poses = _mine_poses(context, classifier, carried_poses, subjects, rng)
                pose_groups.append(mined_poses)

            poses = np.concatenate(pose_groups)
            windows = Windows(poses, rng.choice([-1, 1], len(poses)))
            targets = compute_targets(windows, subjects, rng)
            yield _pool_augmented_patches(context, windows, aspect, rng), targets


def play_clip(clip: CorpusClip, rng: np.random.Generator) -> Iterator[tuple[int, MotionContext]]:
    """Play ``clip`` at a random rate, and yield the index and the context of a random subset of its frames."""
    has_gait = any(annotation.label in BODY_LABELS for annotation in clip.annotations)
    rate = rng.lognormal(*(_GAIT_LOG_RATE if has_gait else _GESTURE_LOG_RATE))
    context = MotionContext(clip.flow.first_field)
    for frame_index, field in enumerate(clip.flow.read_fields(range(len(clip.flow.times)))):
        if not field.interval:
            context = MotionContext(clip.flow.first_field)
            continue
        context.update(replace(field, interval=field.interval / rate), None)
        if rng.random() < _FRAME_SAMPLING_RATE_HZ * field.interval:
            yield frame_index, context


def _draw_random_poses(context: MotionContext, count: int, rng: np.random.Generator) -> Float64Array:
    """Return windows of any size where the image moves."""
    weights = np.sqrt(context.motion_map.ravel().clip(0), dtype=np.float64) + 0.01
    rows, columns = np.divmod(resample_systematic(weights, count, rng.random()), context.motion_map.shape[1])
    log_extents = rng.uniform(*np.log(np.multiply(_EXTENT_RANGE_HEIGHTS, context.field.size[1])), count)
    poses = np.column_stack([(columns + 0.5) * context.block_size, (rows + 0.5) * context.block_size, log_extents])
    return _shift_poses(poses, rng.normal(0, (0.15, 0.15, 0), poses.shape))


def _draw_subject_poses(subject: Subject, rng: np.random.Generator) -> Float64Array:
    """Return windows on ``subject``, and for an event also windows within the regressor's reach."""
    mean_count = _POSITIVES_PER_BODY if subject.label in BODY_LABELS else _POSITIVES_PER_GESTURE
    is_active = np.isfinite(subject.phase)
    if not is_active:
        mean_count = _IDLE_WINDOWS_PER_GESTURE
    elif subject.label == "other":
        mean_count /= 3
    offsets = rng.normal(0, subject.tolerances / 2, (int(mean_count + rng.random()), 3))
    if is_active and subject.label in PHASE_CLASS_COUNTS:
        near_count = int(_NEAR_TO_POSITIVE_RATIO * mean_count + rng.random())
        offsets = np.vstack([offsets, rng.normal(0, CAPTURE_RADII / 2, (near_count, 3))])
    return _shift_poses(np.tile(subject.pose, (len(offsets), 1)), offsets)


def _mine_poses(
    context: MotionContext,
    classifier: Classifier,
    carried_poses: Float64Array,
    subjects: list[Subject],
    rng: np.random.Generator,
) -> tuple[Float64Array, Float64Array]:
    """Search as the tracker does: classify random and carried windows, and move the best by the regressor.

    Returns:
        The windows to train on, and the worst false positives, which the next frame starts from.
    """
    poses = np.vstack([carried_poses, _draw_random_poses(context, _MINING_WINDOW_COUNT, rng)])
    windows = Windows(poses, np.ones(len(poses), np.int64))
    probabilities, _, regressions = classifier(context.pool_patches(_compute_boxes(windows, ASPECT)))
    is_negative = compute_targets(windows, subjects, rng)["event_class"] == 0
    event_probabilities = probabilities[:, FIRST_EVENT_CLASS:].sum(axis=1)
    presences = 1 / (1 + np.exp(-regressions[:, Regression.PRESENCE_LOGIT].clip(-30, 30)))
    order = np.argsort(-is_negative.astype(float) * (presences + 3 * event_probabilities))

    offsets = regressions[:, Regression.OFFSET_X : Regression.LOG_SCALE_RATIO + 1].clip(-0.5, 0.5)
    moved_poses = _shift_poses(poses, offsets + rng.normal(0, _MINING_JITTER_STDS, poses.shape))
    moved_poses[:, 2] = moved_poses[:, 2].clip(*np.log(np.multiply(_EXTENT_RANGE_HEIGHTS, context.field.size[1])))
    mined_poses = np.vstack([poses[order[:_CARRIED_WINDOW_COUNT]], moved_poses[order[:_MINED_WINDOW_COUNT]]])
    return mined_poses, moved_poses[order[:_CARRIED_WINDOW_COUNT]]


def _shift_poses(poses: Float64Array, offsets: Float64Array) -> Float64Array:
    """Return ``poses`` moved by ``offsets``, whose x and y are in extents."""
    extents = np.exp(poses[:, 2:])
    return poses + np.hstack([offsets[:, :2] * extents, offsets[:, 2:]])


def _compute_boxes(windows: Windows, aspect: float) -> Float32Array:
    """Return (x, y, width, height) of every window, with a negative width if it is mirrored."""
    extents = np.exp(windows.poses[:, 2])
    sizes = windows.facings * extents * aspect**0.5, extents / aspect**0.5
    return np.column_stack([windows.poses[:, :2], *sizes]).astype(np.float32)


def _pool_augmented_patches(
    context: MotionContext, windows: Windows, aspect: float, rng: np.random.Generator
) -> WindowPatches:
    count = len(windows.poses)
    boxes = _compute_boxes(windows, aspect)
    boxes[:, 2:] *= rng.lognormal(0, _LOG_SIDE_STD, (count, 2))
    flow, appearance = context.pool_patches(boxes)
    flow *= rng.lognormal(0, _LOG_FLOW_GAIN_STD, (count, 1, 1, 1, 1)).astype(np.float32)
    appearance_gains = rng.lognormal(0, _LOG_APPEARANCE_GAIN_STD, count)
    appearance_gains *= rng.random(count) >= _APPEARANCE_DROPOUT_PROBABILITY
    appearance *= appearance_gains.astype(np.float32)[:, None, None, None]
    return WindowPatches(flow, appearance)
