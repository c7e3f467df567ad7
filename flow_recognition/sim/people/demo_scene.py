"""The demo scene: one person performs a sequence of motions in a room, with ground-truth times and boxes."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame, check_frame_size
from flow_recognition.sim.people.body import sample_body_model
from flow_recognition.sim.people.figure import build_capsules, draw_figure
from flow_recognition.sim.people.poses import (
    HIP_SWING_AMPLITUDE_DEG,
    MOTIONS,
    REST_POSE,
    BodyMotion,
    BodyPose,
    blend_from_rest,
    smoothstep,
)
from flow_recognition.sim.textures import generate_room

DEFAULT_IMAGE_SIZE = (480, 270)

_EDGE_MARGIN_BODY_HEIGHTS = 0.5  # Keeps outstretched arms inside the image.
_TURN_DURATION_S = 0.6
_WALK_RAMP_STRIDES = 0.2  # The duration of a walk's acceleration, and of its deceleration.
_BOX_SAMPLE_COUNT = 25

# Independent random streams.
_TIMELINE_STREAM = 1
_NOISE_STREAM = 2


@dataclass(frozen=True)
class GroundTruthEvent:
    """The ground truth of one motion. Times are in seconds.

    Attributes:
        box: Contains the whole body from `start` to `end`, so for a walk it spans the whole path.
        period: The stride time of a walk.
    """

    label: str
    start: float
    end: float
    box: Box
    period: float | None = None


class _BodyState(NamedTuple):
    pose: BodyPose
    x: float
    yaw_deg: float


_Segment = Callable[[float], _BodyState]
"""Maps the time since the start of a timeline segment to the state of the body."""


class DemoScene:
    """An iterable of frames that are the same on every iteration.

    Args:
        labels: The motions to perform, as keys of `MOTIONS`. A walk heads for the farther side of the image.
        seed: Selects the person, the person's size and the room.
        variant: Varies position, speed and noise. The first walk goes right if it is even, and left if it is odd.
        size: The image's width and height, in pixels.
        frame_rate: In hertz.
        pause: The idle time before, between and after the motions, in seconds.
        noise_std: The standard deviation of the sensor noise, in grey levels.

    Attributes:
        actions: The ground truth, in time order.
        duration: In seconds.
    """

    def __init__(
        self,
        labels: Sequence[str],
        seed: int = 0,
        variant: int = 0,
        size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
        frame_rate: float = 25.0,
        pause: float = 1.0,
        noise_std: float = 1.5,
    ) -> None:
        check_frame_size(*size)
        for label in labels:
            if label not in MOTIONS:
                raise InputError(f"the motion {label!r} is not one of {', '.join(MOTIONS)}")
        width, height = size
        self._image_width = width
        self._frame_rate = frame_rate
        self._noise_std = noise_std
        self._seed = seed
        self._variant = variant
        rng = np.random.default_rng(seed)
        self._body = sample_body_model(rng)
        self._body_height_px = rng.uniform(0.58, 0.68) * min(height, 0.62 * width)
        self._floor_y = rng.uniform(0.87, 0.93) * height
        self._background = generate_room(rng, size)

        self.actions: list[GroundTruthEvent] = []
        self.duration = 0.0
        self._segment_starts: list[float] = []
        self._segments: list[_Segment] = []
        self._build_timeline(labels, pause)

    def __len__(self) -> int:
        return int(self.duration * self._frame_rate) + 1

    def __iter__(self) -> Iterator[Frame]:
        rng = np.random.default_rng([self._seed, self._variant, _NOISE_STREAM])
        for index in range(len(self)):
            time = index / self._frame_rate
            pose, x, yaw_deg = self._compute_state(time)
            image = self._background.copy()
            capsules = build_capsules(self._body, pose, yaw_deg)
            draw_figure(image, capsules, (x, self._floor_y), self._body_height_px)
            image += self._noise_std * rng.standard_normal(image.shape, np.float32)
            yield Frame(np.rint(image).clip(0, 255).astype(np.uint8), time)

    def compute_box(self, time: float) -> Box:
        """Return the bounding box of the whole body at `time`."""
        return self._compute_union_box([time])

    def _build_timeline(self, labels: Sequence[str], pause_s: float) -> None:
        rng = np.random.default_rng([self._seed, self._variant, _TIMELINE_STREAM])
        if "walking" in labels:
            margin = self._body_height_px * (_EDGE_MARGIN_BODY_HEIGHTS + rng.uniform(0, 0.1))
            x = self._image_width - margin if self._variant % 2 else margin
        else:
            x = self._image_width * rng.uniform(0.35, 0.65)
        yaw_deg = 0.0
        for index, label in enumerate(labels):
            motion = MOTIONS[label]
            next_yaw_deg = math.copysign(90, self._image_width / 2 - x) if motion.cyclic else 0.0
            self._append_pause(pause_s, x, yaw_deg if index else next_yaw_deg, next_yaw_deg)
            yaw_deg = next_yaw_deg
            start = self.duration
            period = motion.duration_s / self._body.tempo * rng.uniform(0.94, 1.06)
            if motion.cyclic:
                x = self._append_walk(motion, period, x, yaw_deg)
            else:
                self._append_gesture(motion, period, x)
            box = self._compute_union_box(np.linspace(start, self.duration, _BOX_SAMPLE_COUNT).tolist())
            self.actions.append(GroundTruthEvent(label, start, self.duration, box, period if motion.cyclic else None))
        self._append_pause(pause_s, x, yaw_deg, yaw_deg)

    def _append_pause(self, duration_s: float, x: float, yaw_deg: float, next_yaw_deg: float) -> None:
        """Append a pause in the rest pose. A change of yaw inserts a turn in its middle."""

        def compute_turn_state(time: float) -> _BodyState:
            progress = smoothstep(time / _TURN_DURATION_S)
            return _BodyState(REST_POSE, x, yaw_deg + (next_yaw_deg - yaw_deg) * progress)

        if yaw_deg != next_yaw_deg:
            duration_s /= 2
            self._append_segment(duration_s, lambda _: _BodyState(REST_POSE, x, yaw_deg))
            self._append_segment(_TURN_DURATION_S, compute_turn_state)
        self._append_segment(duration_s, lambda _: _BodyState(REST_POSE, x, next_yaw_deg))

    def _append_gesture(self, motion: BodyMotion, duration_s: float, x: float) -> None:
        self._append_segment(duration_s, lambda time: _BodyState(motion.compute_pose(time / duration_s), x, 0))

    def _append_walk(self, motion: BodyMotion, period: float, x: float, yaw_deg: float) -> float:
        """Append as many whole steps as fit in the image, and return the final x coordinate."""
        # At this stride length the stance foot does not slide.
        hip_swing = math.radians(HIP_SWING_AMPLITUDE_DEG)
        stride_px = 4 * self._body.leg_length * math.sin(hip_swing) * self._body_height_px
        available_px = max(x, self._image_width - x) - _EDGE_MARGIN_BODY_HEIGHTS * self._body_height_px
        step_count = math.floor(2 * (available_px / stride_px + _WALK_RAMP_STRIDES))
        stride_count = step_count / 2

        def compute_state(time: float) -> _BodyState:
            phase = time / period
            ramp_up = min(phase / _WALK_RAMP_STRIDES, 1)
            ramp_down = min((stride_count - phase) / _WALK_RAMP_STRIDES, 1)
            # The integral of a trapezoidal velocity profile.
            distance_strides = phase - _WALK_RAMP_STRIDES * (ramp_up - ramp_up**2 / 2 + (1 - ramp_down) ** 2 / 2)
            pose = blend_from_rest(motion.compute_pose(phase), smoothstep(ramp_up) * smoothstep(ramp_down))
            return _BodyState(pose, x + math.copysign(stride_px, yaw_deg) * distance_strides, yaw_deg)

        duration_s = stride_count * period
        self._append_segment(duration_s, compute_state)
        return compute_state(duration_s).x

    def _append_segment(self, duration_s: float, segment: _Segment) -> None:
        self._segment_starts.append(self.duration)
        self._segments.append(segment)
        self.duration += duration_s

    def _compute_state(self, time: float) -> _BodyState:
        index = max(bisect_right(self._segment_starts, time) - 1, 0)
        return self._segments[index](time - self._segment_starts[index])

    def _compute_union_box(self, times: Sequence[float]) -> Box:
        """Return the box that contains the body at all `times`."""
        scale = (self._body_height_px, -self._body_height_px)
        corners = []
        for pose, x, yaw_deg in map(self._compute_state, times):
            foot_point = (x, self._floor_y)
            for capsule in build_capsules(self._body, pose, yaw_deg):
                for centre, radius in zip((capsule.start, capsule.end), capsule.radii, strict=True):
                    corners.append(foot_point + (centre - radius) * scale)
                    corners.append(foot_point + (centre + radius) * scale)
        min_corner = np.min(corners, axis=0)
        max_corner = np.max(corners, axis=0)
        box_centre = (min_corner + max_corner) / 2
        box_size = max_corner - min_corner
        return Box(*box_centre.tolist(), *box_size.tolist())
