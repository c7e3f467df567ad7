"""The built-in model's motion models, fitted to instances whose boxes and phases are the corpus's ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.motion_fitting import fit_motion_model
from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.training.gesture_rules import apply_gesture_rules
from flow_recognition.settings import TrainingSettings
from tools.builtin.corpus import CorpusClip
from tools.builtin.labels import ASPECT, GAIT_LABELS, PHASE_CLASS_COUNTS
from tools.corpus.rendering.annotations import Annotation

SCALE_RANGE = 0.32, 2.8
_EXTENT_HEIGHTS = 0.5
"""The corpus has every size within `SCALE_RANGE` of this extent."""

_INSTANCE_COUNT = 60
_MIN_FRAME_COUNT = 6
_MIN_VISIBLE_FRACTION = 0.8
_MIN_PHASE_SPAN = 0.85
_MIN_SIDEWAYS_SPEED_HEIGHTS_PER_S = 0.4
_MAX_CAMERA_MOTION_FRACTION = 0.25
"""A camera is static if ego-motion is detected in at most this fraction of an instance's frames."""


def fit_motion_models(clips: Sequence[CorpusClip]) -> tuple[MotionModel, ...]:
    """Return the motion model of every label. The classifier covers every view, and these describe one of them."""
    motions = []
    for label in PHASE_CLASS_COUNTS:
        rightward_instances = (instance for instance in _generate_instances(clips, label) if instance.facing > 0)
        instances = list(islice(rightward_instances, _INSTANCE_COUNT))
        motion = fit_motion_model(instances, ASPECT, label in GAIT_LABELS, TrainingSettings().basis_flows)
        if label in GAIT_LABELS:
            motion = refit_gait_flows(motion, clips)
        motions.append(apply_gesture_rules(replace(motion, extent=_EXTENT_HEIGHTS), instances))
    return tuple(motions)


def refit_gait_flows(motion: MotionModel, clips: Sequence[CorpusClip]) -> MotionModel:
    """Return the gait ``motion`` with the flows of side views from static cameras, scaled to its velocity.

    The flows are only displayed, and a moving camera would add parallax to them. The duration, the box and the velocity
    are kept, because the tracker must follow subjects from any camera.
    """
    instances = list(islice(filter(_has_static_camera, _generate_instances(clips, motion.label)), _INSTANCE_COUNT))
    static_motion = fit_motion_model(instances, ASPECT, motion.cyclic, len(motion.basis))
    speed_ratio = motion.velocity[0] / static_motion.velocity[0]
    return replace(
        motion,
        mask=static_motion.mask,
        basis=static_motion.basis,
        trajectory=static_motion.trajectory * np.float32(speed_ratio),
        explained_energy_fraction=static_motion.explained_energy_fraction,
    )


def _has_static_camera(instance: EventInstance) -> bool:
    has_camera_motion = [field.camera is not None for field in instance.clip.read_fields(instance.frames)]
    return bool(np.mean(has_camera_motion) <= _MAX_CAMERA_MOTION_FRACTION)


def _generate_instances(clips: Sequence[CorpusClip], label: str) -> Iterator[EventInstance]:
    for clip in clips:
        for annotation in clip.annotations:
            instance = _build_instance(clip, annotation) if annotation.label == label else None
            if instance:
                yield instance


def _build_instance(clip: CorpusClip, annotation: Annotation) -> EventInstance | None:
    """Return the instance of a whole, visible gesture or of a sideways gait, and otherwise None."""
    is_active = np.isfinite(annotation.phases) & (annotation.visible_fractions >= _MIN_VISIBLE_FRACTION)
    (indices,) = np.nonzero(is_active & (clip.flow.intervals > 0))
    if len(indices) < _MIN_FRAME_COUNT or np.ptp(indices) >= len(indices):
        return None
    boxes = annotation.boxes[indices]
    start, end = clip.flow.times[indices[0] - 1], clip.flow.times[indices[-1]]
    width, height = np.median(boxes[:, 2:], axis=0).tolist()
    phases = annotation.phases[indices]
    centres = np.tile(boxes[:, :2].mean(axis=0), (len(indices), 1))
    facing = 1
    if annotation.label in GAIT_LABELS:
        phases = np.unwrap(phases, period=1)
        centres = boxes[:, :2]
        displacement_x = centres[-1, 0] - centres[0, 0]
        facing = 1 if displacement_x > 0 else -1
        if abs(displacement_x) < _MIN_SIDEWAYS_SPEED_HEIGHTS_PER_S * height * (end - start):
            return None
    if np.ptp(phases) < _MIN_PHASE_SPAN:
        return None
    example = Example(clip.flow.file, annotation.label)
    frames = range(indices[0], indices[-1] + 1)
    return EventInstance(example, clip.flow, frames, start, end, centres, (width, height), facing, phases)
