"""The training targets of windows, from the ground truth of a rendered clip."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array, IndexArray
from flow_recognition.events.alignment.instance import WINDOW_TO_BOX_RATIO
from flow_recognition.events.model.classifier import BACKGROUND_CLASS
from flow_recognition.flow.field import FlowField
from tools.builtin.labels import (
    AUXILIARY_PHASE_COUNT,
    BODY_LABELS,
    CLASS_OFFSETS,
    CORPUS_LABELS,
    GAIT_LABELS,
    MIRRORED_LABELS,
    PHASE_CLASS_COUNTS,
)
from tools.corpus.rendering.annotations import Annotation

IGNORED_CLASS = -100
"""PyTorch's cross-entropy skips this target."""
TARGET_TYPE = np.dtype(
    [
        ("event_class", np.int64),
        ("auxiliary_class", np.int64),
        ("hand_shape", np.int64),
        ("regression", np.float32, 7),  # The columns of `Regression`, with presence as 0 or 1. NaN is ignored.
        ("hand", np.float32, 6),  # Wrist, fingertip and thumb tip, in extents from the window's centre.
    ]
)

# Distances from a subject, in extents of x and y and in log scale, as multiples of the two tolerances below.
BODY_TOLERANCES = np.array([0.08, 0.12, 0.2])
GESTURE_TOLERANCES = np.array([0.17, 0.17, 0.3])
"""Wider, because the region that a hand will sweep is not known early in the gesture."""
_MAX_POSITIVE_DISTANCE = 1.3
_MIN_NEGATIVE_DISTANCE = 2.0
CAPTURE_RADII = np.array([0.36, 0.42, 0.55])
"""The regressor locates a subject within this ellipsoid."""

_MIN_VISIBLE_FRACTION = 0.55
_MAX_HIDDEN_FRACTION = 0.15
_MIN_EXTENT_HEIGHTS = 0.13
"""A subject that is smaller, or visible by a fraction between the two above, is neither a positive nor a negative."""
_PHASE_NOISE_STD_CLASSES = 0.3


class Windows(NamedTuple):
    """Windows of one aspect.

    Attributes:
        poses: Shape (windows, 3): x and y in source pixels, and the log extent.
        facings: Shape (windows,): -1 for a mirrored window, otherwise 1.
    """

    poses: Float64Array
    facings: IndexArray


@dataclass(frozen=True)
class Subject:
    """An activity in one frame.

    Attributes:
        pose: That of its ideal window; see `Windows`.
        pose_rate: The change of `pose` per second, after ego-motion compensation.
        phase: NaN before and after the activity.
        is_clear: Whether it is large and visible enough to be a positive.
    """

    label: str
    pose: Float64Array
    pose_rate: Float64Array
    phase: float
    is_clear: bool
    hand: Float64Array | None
    hand_shape: int

    @property
    def tolerances(self) -> Float64Array:
        """The unit of distance from `pose`."""
        return BODY_TOLERANCES if self.label in BODY_LABELS else GESTURE_TOLERANCES


def find_subjects(annotations: list[Annotation], frame_index: int, field: FlowField, aspect: float) -> list[Subject]:
    """Return the activities that are at least partly visible in a frame other than the first."""
    subjects = []
    for annotation in annotations:
        visible_fraction = annotation.visible_fractions[frame_index]
        boxes = annotation.boxes[frame_index - 1 : frame_index + 1]
        if visible_fraction <= _MAX_HIDDEN_FRACTION or not np.isfinite(boxes).all():
            continue
        extents = WINDOW_TO_BOX_RATIO * np.maximum(boxes[:, 2] / aspect**0.5, boxes[:, 3] * aspect**0.5)
        previous_pose, pose = np.column_stack([boxes[:, :2], np.log(extents)])
        if field.camera_warp is not None:
            previous_pose[:2] = field.camera_warp @ (*previous_pose[:2], 1)
            previous_pose[2] += np.log(np.linalg.det(field.camera_warp[:, :2])) / 2
        has_hand = annotation.hand is not None
        subject = Subject(
            label=annotation.label,
            pose=pose,
            pose_rate=(pose - previous_pose) / field.interval,
            phase=float(annotation.phases[frame_index]),
            is_clear=visible_fraction >= _MIN_VISIBLE_FRACTION and extents[1] >= _MIN_EXTENT_HEIGHTS * field.size[1],
            hand=annotation.hand[frame_index] if has_hand else None,
            hand_shape=int(annotation.hand_shapes[frame_index]) if has_hand else IGNORED_CLASS,
        )
        subjects.append(subject)
    return subjects


def compute_targets(windows: Windows, subjects: list[Subject], rng: np.random.Generator) -> NDArray[np.void]:
    """Return the targets of ``windows``, as `TARGET_TYPE`."""
    targets = np.empty(len(windows.poses), TARGET_TYPE)
    targets[:] = BACKGROUND_CLASS, BACKGROUND_CLASS, IGNORED_CLASS, np.nan, np.nan
    targets["regression"][:, 0] = 0
    active_subjects = [subject for subject in subjects if np.isfinite(subject.phase)]
    if active_subjects:
        offsets = np.array([subject.pose for subject in active_subjects])[:, None] - windows.poses
        offsets[..., :2] /= np.exp(windows.poses[:, 2:])
        _assign_classes(targets, windows, active_subjects, offsets, rng)
        _assign_regressions(targets, windows, active_subjects, offsets)
    return targets


def _assign_classes(
    targets: NDArray[np.void],
    windows: Windows,
    subjects: list[Subject],
    offsets: Float64Array,
    rng: np.random.Generator,
) -> None:
    """Set every window's classes from its nearest subject. ``offsets`` has shape (subjects, windows, 3)."""
    tolerances = np.array([subject.tolerances for subject in subjects])
    distances = np.linalg.norm(offsets / tolerances[:, None], axis=2)
    nearest_indices = distances.argmin(axis=0)
    nearest_distances = distances.min(axis=0)
    for index in np.flatnonzero(nearest_distances < _MIN_NEGATIVE_DISTANCE).tolist():
        subject = subjects[nearest_indices[index]]
        target = targets[index]
        if not subject.is_clear or nearest_distances[index] > _MAX_POSITIVE_DISTANCE:
            target["auxiliary_class"] = IGNORED_CLASS
            if subject.label in PHASE_CLASS_COUNTS:
                target["event_class"] = IGNORED_CLASS
            continue
        facing = windows.facings[index]
        target["event_class"], target["auxiliary_class"] = _compute_classes(subject, facing < 0, rng)
        if subject.hand is not None:
            x, y, log_extent = windows.poses[index]
            target["hand"] = ((subject.hand - (x, y)) * (facing, 1) / np.exp(log_extent)).ravel()
            target["hand_shape"] = subject.hand_shape


def _compute_classes(subject: Subject, is_mirrored: bool, rng: np.random.Generator) -> tuple[int, int]:
    """Return the class of the built-in model and that of the auxiliary head."""
    label = MIRRORED_LABELS.get(subject.label, subject.label) if is_mirrored else subject.label
    is_gait = label in GAIT_LABELS
    phase = (subject.phase + is_mirrored / 2) % 1 if is_gait else subject.phase  # A mirror exchanges the legs.
    auxiliary_phase_class = min(int(phase * AUXILIARY_PHASE_COUNT), AUXILIARY_PHASE_COUNT - 1) * (label != "other")
    auxiliary_class = 1 + CORPUS_LABELS.index(label) * AUXILIARY_PHASE_COUNT + auxiliary_phase_class
    if label not in PHASE_CLASS_COUNTS:
        return BACKGROUND_CLASS, auxiliary_class
    class_count = PHASE_CLASS_COUNTS[label]
    phase_class = int(np.floor(phase * class_count + rng.normal(0, _PHASE_NOISE_STD_CLASSES)))
    phase_class = phase_class % class_count if is_gait else min(max(phase_class, 0), class_count - 1)
    return CLASS_OFFSETS[list(PHASE_CLASS_COUNTS).index(label)] + phase_class, auxiliary_class


def _assign_regressions(
    targets: NDArray[np.void], windows: Windows, subjects: list[Subject], offsets: Float64Array
) -> None:
    """Set every window's regression targets from the nearest subject that has a label of the built-in model."""
    is_event = np.array([subject.label in PHASE_CLASS_COUNTS for subject in subjects])
    distances = np.where(is_event[:, None], np.linalg.norm(offsets / CAPTURE_RADII, axis=2), np.inf)
    nearest_indices = distances.argmin(axis=0)
    is_near = distances.min(axis=0) < 1
    is_clear = np.array([subject.is_clear for subject in subjects])[nearest_indices]

    nearest_offsets = offsets[nearest_indices, np.arange(len(targets))]
    rates = np.array([subject.pose_rate for subject in subjects])[nearest_indices]
    rates[:, :2] /= np.exp(windows.poses[:, 2:])
    nearest_offsets[:, 0] *= windows.facings
    rates[:, 0] *= windows.facings
    regressions = np.column_stack([np.ones(len(targets)), nearest_offsets, rates])
    targets["regression"][is_near] = np.where(is_clear[:, None], regressions, np.nan)[is_near]
