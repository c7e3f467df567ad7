"""Per-frame motion energy and flow descriptors of a recording, and its segmentation at energy minima."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import find_peaks

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.alignment.localization import MIN_SPEED_BLOCKS_PER_S

EPSILON = 1e-9

# The flow descriptor.
_SPEED_MEDIAN_SIZE_BLOCKS = 3
_DESCRIPTOR_GRID_SIZE = (16, 12)  # Columns, rows.
_DESCRIPTOR_BLUR_SIZE_CELLS = (3, 3)
_DESCRIPTOR_BLUR_SIGMA_CELLS = 0.6
_SPEED_CHANNEL_WEIGHT = 0.7
"""The weight of speed relative to velocity. Speed remains in an oscillation, whose velocities cancel."""

# Segmentation.
_ENERGY_MEDIAN_SIZE_FRAMES = 3
_ENERGY_SIGMA_FRAMES = 0.6
_MIN_PROMINENCE_RATIO = 1.7
"""An energy minimum separates two segments if the energy falls by this factor."""
_BOUNDARY_ENERGY_FRACTION = 0.15
"""A segment starts and ends at this fraction of its peak energy."""
_MIN_MAGNITUDE_FRACTION = 0.08
"""A segment below this fraction of a motion's largest segment is not part of the motion."""


@dataclass(frozen=True)
class MotionSegment:
    """The motion between two energy minima, such as raising an arm.

    Attributes:
        frames: The frame indices.
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        magnitude: The integral of the motion energy over time.
    """

    frames: slice
    start: float
    end: float
    magnitude: float

    def is_significant(self, reference_magnitude: float) -> bool:
        """Return whether this segment is large enough to be part of a motion with `reference_magnitude`."""
        return self.magnitude >= _MIN_MAGNITUDE_FRACTION * reference_magnitude


class MotionEnergy:
    """Accumulates the motion energy and a flow descriptor of every frame, in about 2 kB per frame."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._intervals: list[float] = []
        self._energies: list[float] = []
        self._descriptors: list[Float32Array] = []

    def add_frame(self, velocity: Float32Array, time_s: float, interval_s: float) -> None:
        """Append one frame.

        Args:
            velocity: Shape (2, rows, columns), in blocks per second.
            time_s: The time of the frame.
            interval_s: The time since the previous frame.
        """
        speed = np.asarray(cv2.medianBlur(np.hypot(*velocity), _SPEED_MEDIAN_SIZE_BLOCKS), np.float32)
        is_moving = speed > MIN_SPEED_BLOCKS_PER_S
        channels = np.dstack([*velocity, _SPEED_CHANNEL_WEIGHT * speed]) * is_moving[..., None]
        pooled = cv2.resize(channels, _DESCRIPTOR_GRID_SIZE, interpolation=cv2.INTER_AREA)
        descriptor = cv2.GaussianBlur(pooled, _DESCRIPTOR_BLUR_SIZE_CELLS, _DESCRIPTOR_BLUR_SIGMA_CELLS).ravel()
        self._times.append(time_s)
        self._intervals.append(interval_s)
        self._energies.append(float(np.linalg.norm(speed[is_moving])))
        self._descriptors.append(np.asarray(descriptor / (np.linalg.norm(descriptor) + EPSILON), np.float32))

    @property
    def times(self) -> NDArray[np.float64]:
        """The time of every frame, in seconds."""
        return np.array(self._times)

    @property
    def intervals(self) -> NDArray[np.float64]:
        """The seconds between every frame and its predecessor."""
        return np.array(self._intervals)

    @property
    def energies(self) -> NDArray[np.float64]:
        """The energy of every frame, without single-frame spikes, which come from scene cuts and camera jolts."""
        return np.asarray(np.minimum(self._energies, median_filter(self._energies, _ENERGY_MEDIAN_SIZE_FRAMES)))

    @property
    def descriptors(self) -> Float32Array:
        """Shape (frames, features). A row has unit length, or is zero if the frame has no motion."""
        return np.array(self._descriptors)

    def find_segments(self) -> list[MotionSegment]:
        """Split the recording at prominent energy minima.

        All thresholds are relative, so that a large motion, such as walking to the camera, masks no small gesture.
        """
        times = self.times
        intervals = self.intervals
        energies = self.energies
        smoothed_energies = gaussian_filter1d(energies, _ENERGY_SIGMA_FRAMES)
        log_energies = np.log(smoothed_energies + MIN_SPEED_BLOCKS_PER_S)
        minima, _ = find_peaks(-log_energies, prominence=np.log(_MIN_PROMINENCE_RATIO))
        segments = []
        for start_index, stop_index in pairwise([0, *minima, len(times)]):
            threshold = _BOUNDARY_ENERGY_FRACTION * smoothed_energies[start_index:stop_index].max()
            active_indices = start_index + np.flatnonzero(energies[start_index:stop_index] > threshold)
            if len(active_indices) < 2:
                continue
            first_index = int(active_indices[0])
            last_index = int(active_indices[-1])
            frames = slice(first_index, last_index + 1)
            start = float(times[first_index] - intervals[first_index])
            end = float(times[last_index])
            magnitude = float(energies[frames] @ intervals[frames])
            segments.append(MotionSegment(frames, start, end, magnitude))
        return segments
