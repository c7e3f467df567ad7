"""The positions of tracks over time, and of the events that they complete."""

import math
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.common.box import Box
from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.measurement import Measurement, MotionMap, Position, measure_position, sample_box
from flow_recognition.localization.targets import FrameTargets, Target

if TYPE_CHECKING:
    from flow_recognition.events.tracking.results import Event

_TRACK_TIMEOUT_S = 20.0
_MAX_HISTORY_LENGTH = 1000

# Rest. When a hand stops or reverses, the little motion that remains in its box belongs to the body.
_MIN_ENERGY_FRACTION = 0.05
_PEAK_ENERGY_DECAY_S = 0.5

# A moving target without a measurement.
_MAX_COAST_DURATION_S = 0.3
_COAST_SPEED_SIGMA_M_S = 0.5

# Stored frames, for the part of an event that precedes its track. They take at most 50 MB.
_STORED_FRAME_PERIOD_S = 0.06
_MAX_STORED_FRAME_COUNT = 100
_MAX_STORED_PIXEL_COUNT = 320 * 320

# Events.
_EVENT_LOOKBACK_S = 1.0
"""A held pose is localized by the motion that led to it, up to this long before its start."""
_MAX_DEPTH_DEVIATION = 0.15
"""Positions further than this fraction from the median depth of an event are outliers."""
_PATH_SPREAD_FRACTION = 0.3
"""The mean of a path is uncertain by this fraction of the path's standard deviation."""


class FramePositions(NamedTuple):
    """The positions of one frame's targets.

    Attributes:
        tracks: By track id. A track whose position is unknown is omitted.
        events: One for every event of the frame, in order; None if it is unknown.
    """

    tracks: dict[int, Position]
    events: tuple[Position | None, ...] = ()


class _HistoryEntry(NamedTuple):
    """A position at which a track was measured, or at rest."""

    time: float
    position: Position
    box_ray: Float64Array
    peak_energy: float


class _StoredFrame(NamedTuple):
    time: float
    motion: MotionMap
    depth: Float32Array


class TrackLocalizer:
    """Measures the position of every track, and keeps its history for the events that it completes."""

    def __init__(self) -> None:
        self._histories: dict[int, deque[_HistoryEntry]] = {}
        self._lost_tracks: set[int] = set()
        self._stored_frames = deque[_StoredFrame](maxlen=_MAX_STORED_FRAME_COUNT)

    def update(self, frame: FrameTargets, depth: Float32Array | None, camera: CameraModel) -> FramePositions:
        """Return the positions of the tracks and the events of `frame`.

        Args:
            frame: The targets.
            depth: Registered to the frame, in metres with NaN for holes, or None if this frame has none.
            camera: Of the frame.
        """
        if frame.motion is not None and depth is not None:
            self._store_frame(_StoredFrame(frame.time, frame.motion, depth))
        positions = {}
        for target in frame.targets:
            position = self._locate_target(frame.time, target, depth, camera)
            if position:
                positions[target.track] = position
        for track_id, history in list(self._histories.items()):
            if frame.time - history[-1].time > _TRACK_TIMEOUT_S:
                del self._histories[track_id]
                self._lost_tracks.discard(track_id)
        return FramePositions(positions, tuple(self._locate_event(event, camera) for event in frame.events))

    def _locate_event(self, event: "Event", camera: CameraModel) -> Position | None:
        """Return the mean position of the track during `event`, or None if it is unknown.

        A track appears only once its event is probable. The frames before that are measured in the event's box.
        """
        entries = [entry for entry in self._histories.get(event.track, ()) if event.start <= entry.time <= event.end]
        track_start = entries[0].time if entries else event.end
        earlier_path = self._trace_box(event.box, event.start - _EVENT_LOOKBACK_S, track_start, camera)
        path = [entry for entry in earlier_path if entry.time >= event.start] + entries
        path = path or earlier_path[-1:]
        return _average_path(path) if path else None

    def _store_frame(self, frame: _StoredFrame) -> None:
        if self._stored_frames and frame.time - self._stored_frames[-1].time < _STORED_FRAME_PERIOD_S:
            return
        stride = math.ceil(math.sqrt(frame.depth.size / _MAX_STORED_PIXEL_COUNT))
        subsampled_depth = frame.depth[stride // 2 :: stride, stride // 2 :: stride].copy()
        self._stored_frames.append(frame._replace(depth=subsampled_depth))

    def _trace_box(self, box: Box, start: float, end: float, camera: CameraModel) -> list[_HistoryEntry]:
        """Return the history that a track with a fixed `box` would have had in the stored frames."""
        localizer = TrackLocalizer()
        for frame in self._stored_frames:
            if start <= frame.time < end:
                localizer.update(FrameTargets(frame.time, [Target(0, box, frame.motion)]), frame.depth, camera)
        return list(localizer._histories.get(0, ()))

    def _locate_target(
        self, time: float, target: Target, depth: Float32Array | None, camera: CameraModel
    ) -> Position | None:
        box_ray = camera.compute_box_ray(target.box)
        history = self._histories.get(target.track)
        peak_energy = 0.0
        if history:
            peak_energy = history[-1].peak_energy * math.exp(-(time - history[-1].time) / _PEAK_ENERGY_DECAY_S)
        measurement, is_at_rest = _measure_target(target, depth, camera, _MIN_ENERGY_FRACTION * peak_energy)
        if measurement:
            self._lost_tracks.discard(target.track)
            entry = _HistoryEntry(time, measurement.position, box_ray, max(peak_energy, measurement.energy))
            self._histories.setdefault(target.track, deque(maxlen=_MAX_HISTORY_LENGTH)).append(entry)
            return measurement.position
        if not history or target.track in self._lost_tracks:
            return None

        # Keep the last depth, and follow the box, which the camera's motion shifts.
        last_entry = history[-1]
        last_point = last_entry.position.point
        position = replace(last_entry.position, point=last_point + last_point[2] * (box_ray - last_entry.box_ray))
        if is_at_rest:
            history.append(_HistoryEntry(time, position, box_ray, peak_energy))
            return position
        elapsed_s = time - last_entry.time
        if elapsed_s > _MAX_COAST_DURATION_S:
            self._lost_tracks.add(target.track)  # It may come to rest at any depth.
            return None
        return replace(position, covariance=position.covariance + (_COAST_SPEED_SIGMA_M_S * elapsed_s) ** 2 * np.eye(3))


def _measure_target(
    target: Target, depth: Float32Array | None, camera: CameraModel, min_energy: float
) -> tuple[Measurement | None, bool]:
    """Return the measurement of a moving target, if it has depth, and whether the target is at rest."""
    if target.motion is None:
        return None, True
    if depth is None:
        return None, False
    samples = sample_box(target.box, target.motion, depth)
    if not samples.has_motion or samples.energy < min_energy:
        return None, True
    position = measure_position(samples, camera)
    return (Measurement(position, samples.energy) if position else None), False


def _average_path(path: list[_HistoryEntry]) -> Position:
    """Return the mean of a path over time. Its size is that of the volume that the surface swept."""
    median_depth = np.quantile([entry.position.point[2] for entry in path], 0.5, method="lower")
    inliers = [entry for entry in path if abs(entry.position.point[2] / median_depth - 1) < _MAX_DEPTH_DEVIATION]
    points = np.array([entry.position.point for entry in inliers])
    times = np.array([entry.time for entry in inliers])
    weights = np.gradient(times) if times[-1] > times[0] else np.ones(len(times))
    mean_point = np.average(points, axis=0, weights=weights)
    offsets = points - mean_point
    path_spread = offsets.T * weights @ offsets / weights.sum()
    covariance = np.mean([entry.position.covariance for entry in inliers], axis=0)
    size = np.ptp(points, axis=0) + np.mean([entry.position.size for entry in inliers], axis=0)
    return Position(mean_point, covariance + _PATH_SPREAD_FRACTION**2 * path_spread, size)
