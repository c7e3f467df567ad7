"""What the event tracker and the object recognizer ask to localize in one frame."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from flow_recognition.common.box import Box
from flow_recognition.flow.field import FlowField
from flow_recognition.localization.measurement import MotionMap

if TYPE_CHECKING:  # Neither node needs the other's algorithm.
    from flow_recognition.events.tracking.results import Estimate, Event
    from flow_recognition.objects.tracking.recognizer import Belief


class Target(NamedTuple):
    """A track in one frame. `motion` is None for a target that is known to be at rest."""

    track: int
    box: Box
    motion: MotionMap | None


class FrameTargets(NamedTuple):
    """The targets of one frame.

    Attributes:
        time: In seconds.
        targets: One for every track.
        motion: Of the whole image, if something moves and an event may later be localized in this frame.
        events: The events that are reported at this frame.
    """

    time: float
    targets: list[Target]
    motion: MotionMap | None = None
    events: tuple["Event", ...] = ()

    @property
    def has_motion(self) -> bool:
        """Whether anything moves, so that the frame's depth is needed."""
        return self.motion is not None or any(target.motion is not None for target in self.targets)


def list_event_targets(estimate: "Estimate", field: FlowField) -> FrameTargets:
    """Return the tracks and the events of `estimate`."""
    motion = compute_flow_motion(field)
    targets = [Target(track.id, track.box, motion) for track in estimate.tracks]
    return FrameTargets(field.time, targets, motion, estimate.events)


def compute_flow_motion(field: FlowField) -> MotionMap | None:
    """Return the speed of the confident cells, or None if there are none."""
    if not field.interval or not field.mask.any():
        return None
    velocities = field.vectors / np.float32(field.interval)
    speeds = np.zeros(field.grid_shape, np.float32)
    speeds[field.grid_slices] = np.hypot(velocities[..., 0], velocities[..., 1]) * (field.mask > 0)
    return MotionMap(speeds, field.cell, field.size)


def list_object_targets(belief: "Belief", field: FlowField) -> FrameTargets:
    """Return a target for every track of `belief`, tentative ones included. Its mask excludes an arm that holds it."""
    targets = []
    for track_belief in (belief, *belief.others):
        if track_belief.track and track_belief.box:
            detection = track_belief.detection
            motion = MotionMap(detection.outline, field.cell / 2, field.size) if detection else None
            targets.append(Target(track_belief.track, track_belief.box, motion))
    return FrameTargets(field.time, targets)
