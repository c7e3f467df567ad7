"""Decide which tracking rules for gestures apply to each motion model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flow_recognition.common.box import Box
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.features.surround_motion import compute_surround_coupling
from flow_recognition.events.model.motion_model import MotionModel

_SURROUND_COUPLING_MARGIN = 0.3
"""An event's limit exceeds the coupling of its training instances by this."""

_MIN_GESTURE_DURATION_S = 0.6
"""A shorter one-shot event is, for example, a spoken word."""
_COUPLING_PERCENTILE = 90
_MAX_MEASURED_INSTANCE_COUNT = 30


def apply_gesture_rules(motion: MotionModel, instances: Sequence[EventInstance]) -> MotionModel:
    """Return `motion` as elastic if it is a stroke, or with a limit on the surround coupling if it returns to rest.

    `instances` are those of its label. A cyclic or short event is returned unchanged.
    """
    if motion.cyclic or motion.duration < _MIN_GESTURE_DURATION_S:
        return motion
    if motion.is_stroke:
        return replace(motion, is_elastic=True)
    couplings = [_measure_coupling(instance) for instance in instances[:_MAX_MEASURED_INSTANCE_COUNT]]
    limit = np.percentile(couplings, _COUPLING_PERCENTILE) + _SURROUND_COUPLING_MARGIN
    return replace(motion, max_surround_coupling=float(limit))


def _measure_coupling(instance: EventInstance) -> float:
    speed_maps = (np.hypot(*velocity) for velocity in instance.clip.read_velocities(instance.frames))
    x, y = instance.centres[0]
    return compute_surround_coupling(speed_maps, Box(x, y, *instance.size), instance.clip.block_size_px)
