"""Spatio-temporal localization of event instances: estimate the times and box that an annotation leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.events.alignment.flow_cache import CachedFlowClip
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.annotations.labels import Example

# Annotation checks
_MAX_END_TO_DURATION_RATIO = 1.1
_END_TOLERANCE_S = 0.5
"""An annotation may end after its clip by the ratio above, plus this."""

# Motion weights
MIN_SPEED_BLOCKS_PER_S = 1.0
"""A clip with no greater speed has no motion."""
_PEAK_OUTLIER_RANK = 3
_MIN_MOVING_FRAME_SPEED_FRACTION = 0.25
"""A frame is moving if its maximum speed reaches this fraction of that of the frame ranked `_PEAK_OUTLIER_RANK`."""
_PEAK_SPEED_PERCENTILE = 85
_NOISE_SPEED_FRACTION = 0.15
"""Speeds below this fraction of the clip's peak speed are body sway and noise."""
_MAX_MOTION_WEIGHT = 0.3
"""Hands move faster than the body; the cap keeps them from dominating the bounding box."""

# Temporal segmentation
_ACTIVE_ENERGY_PERCENTILE = 95
_MIN_ACTIVE_ENERGY_FRACTION = 0.08
"""A frame with less than this fraction of the motion energy at `_ACTIVE_ENERGY_PERCENTILE` is outside the event."""
_MAX_GAP_WITHIN_BURST_S = 0.3
MIN_INSTANCE_GAP_S = 1.5
"""The shortest pause, in seconds, that separates two instances of a stationary motion."""
_MIN_BURST_ENERGY_FRACTION = 0.1
_MIN_INSTANCE_ENERGY_FRACTION = 0.3
"""Bursts and instances with a smaller fraction of the energy of the largest one are incidental motion."""

# Bounding boxes
_BOX_TRIM_FRACTION = 0.02
"""A box excludes this fraction of the motion on each side."""
_HEATMAP_PEAK_PERCENTILE = 98
_MIN_HEATMAP_FRACTION = 0.1
"""A box also excludes blocks with less than this fraction of the motion at `_HEATMAP_PEAK_PERCENTILE`."""
_MIN_BOX_SIDE_BLOCKS = 2

# Translating subjects
_MIN_VISIBLE_ENERGY_FRACTION = 0.3
"""The subject is visible in a frame with more than this fraction of the median frame's motion energy."""
_MIN_PATH_FRAME_COUNT = 6
_BOX_SIZE_PERCENTILE = 75
_PATH_DURATION_PER_DEGREE_S = 1.5
_MAX_PATH_DEGREE = 8
_MIN_PATH_DISTANCE_BOX_SIDES = 1.5
_MAX_PATH_RESIDUAL_BOX_SIDES = 0.2
"""The path's distance and residual are in units of the box's shorter side."""
_MIN_PATH_STRAIGHTNESS = 0.9
"""End-to-end distance over path length."""


@dataclass(frozen=True)
class _MotionProfiles:
    """Each frame's motion weights, projected onto the image axes.

    Attributes:
        frames: The frame indices in the clip.
        x_profiles: Shape (frames, columns): the sum of each column of blocks.
        y_profiles: Shape (frames, rows): the sum of each row of blocks.
    """

    frames: range
    x_profiles: Float32Array
    y_profiles: Float32Array

    def __getitem__(self, span: slice) -> "_MotionProfiles":
        return _MotionProfiles(self.frames[span], self.x_profiles[span], self.y_profiles[span])

    @property
    def energy(self) -> Float32Array:
        """Each frame's total motion weight."""
        return np.asarray(self.x_profiles.sum(axis=1))


def localize_instances(example: Example, clip: CachedFlowClip) -> list[EventInstance]:
    """Return the event instances that `example` refers to.

    There is usually one. There are several if a clip without annotated times repeats the motion after pauses, or if a
    subject crosses the image more than once.

    Raises:
        InputError: The annotation lies outside the clip, or contains no motion.
    """
    _check_annotation(example, clip)
    frames = _find_annotated_frames(example, clip)
    if example.box and example.start is not None:
        return [_build_stationary_instance(example, clip, frames, peak_speed=0)]

    peak_speed = _estimate_peak_speed(example, clip, frames)
    profiles = _compute_motion_profiles(example, clip, frames, peak_speed)
    bursts = _find_motion_bursts(profiles, clip)
    if not example.box and example.cyclic is not False:
        candidates = [_fit_translating_instance(example, clip, profiles[burst]) for burst in bursts]
        if any(candidates):
            return [instance for instance in candidates if instance]
    if example.start is not None:
        return [_build_stationary_instance(example, clip, frames, peak_speed)]
    spans = _merge_bursts(bursts, profiles, clip)
    return [_build_stationary_instance(example, clip, frames[span], peak_speed) for span in spans]


def _check_annotation(example: Example, clip: CachedFlowClip) -> None:
    width, height = clip.first_field.size
    box = example.box
    if box and not (0 <= box.x <= width and 0 <= box.y <= height):
        raise InputError(
            f"{example.location}: the box centre ({box.x:g}, {box.y:g}) is outside the {width}x{height} image; "
            "give the box in pixels of the clip"
        )
    if example.start is None or example.end is None:
        return
    duration_s = clip.times[-1]
    if example.start >= duration_s or example.end > _MAX_END_TO_DURATION_RATIO * duration_s + _END_TOLERANCE_S:
        raise InputError(
            f"{example.location}: {example.start:g} s to {example.end:g} s is past the end of {clip.file.name}, "
            f"which lasts {duration_s:.2f} s; give start and end in seconds from the clip's first frame"
        )


def _find_annotated_frames(example: Example, clip: CachedFlowClip) -> range:
    """Return the frames between the annotated times (at least one), or all frames if there are no times."""
    if example.start is None or example.end is None:
        return range(len(clip.times))
    mid_time = (example.start + example.end) / 2
    nearest_index = int(np.abs(clip.mid_times - mid_time).argmin())
    return clip.find_frame_range(example.start, example.end) or range(nearest_index, nearest_index + 1)


def _read_speeds(example: Example, clip: CachedFlowClip, frames: range) -> Iterator[Float32Array]:
    """Yield each frame's median-filtered speed map in blocks per second, zero outside the annotated box, if any."""
    box = example.box
    for velocity in clip.read_velocities(frames):
        speed = np.asarray(cv2.medianBlur(np.hypot(*velocity), 3), np.float32)
        if box:
            y, x = ((np.arange(length) + 0.5) * clip.block_size_px for length in speed.shape)
            speed *= np.outer(abs(y - box.y) <= box.height / 2, abs(x - box.x) <= box.width / 2)
        yield speed


def _estimate_peak_speed(example: Example, clip: CachedFlowClip, frames: range) -> float:
    """Return the maximum speed of a typical moving frame, in blocks per second."""
    max_speeds = np.sort([speed.max() for speed in _read_speeds(example, clip, frames)])
    robust_max_speed = max_speeds[-min(_PEAK_OUTLIER_RANK, len(max_speeds))]
    threshold = max(robust_max_speed * _MIN_MOVING_FRAME_SPEED_FRACTION, MIN_SPEED_BLOCKS_PER_S)
    if max_speeds[-1] < threshold:
        raise InputError(
            f"{example.location}: nothing moves in {clip.file.name} faster than "
            f"{MIN_SPEED_BLOCKS_PER_S * clip.block_size_px:g} px/s; "
            "check the clip, and the annotated times and box"
        )
    return float(np.percentile(max_speeds[max_speeds >= threshold], _PEAK_SPEED_PERCENTILE))


def _read_motion_weights(
    example: Example, clip: CachedFlowClip, frames: range, peak_speed: float
) -> Iterator[Float32Array]:
    """Yield each frame's speed map relative to `peak_speed`, with the noise subtracted and large values capped."""
    for speed in _read_speeds(example, clip, frames):
        yield np.clip(speed / np.float32(peak_speed) - _NOISE_SPEED_FRACTION, 0, _MAX_MOTION_WEIGHT)


def _compute_motion_profiles(
    example: Example, clip: CachedFlowClip, frames: range, peak_speed: float
) -> _MotionProfiles:
    x_profiles = []
    y_profiles = []
    for weights in _read_motion_weights(example, clip, frames, peak_speed):
        x_profiles.append(weights.sum(axis=0))
        y_profiles.append(weights.sum(axis=1))
    return _MotionProfiles(frames, np.array(x_profiles), np.array(y_profiles))


def _find_motion_bursts(profiles: _MotionProfiles, clip: CachedFlowClip) -> list[slice]:
    """Return the runs of active frames, as slices of `profiles`."""
    energy = gaussian_filter1d(profiles.energy, 1)
    threshold = _MIN_ACTIVE_ENERGY_FRACTION * np.percentile(energy[energy > 0], _ACTIVE_ENERGY_PERCENTILE)
    active_indices = np.flatnonzero(energy >= threshold)
    gaps_s = np.diff(clip.times[profiles.frames.start + active_indices])
    runs = np.split(active_indices, np.flatnonzero(gaps_s > _MAX_GAP_WITHIN_BURST_S) + 1)
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs]


def _merge_bursts(bursts: list[slice], profiles: _MotionProfiles, clip: CachedFlowClip) -> list[slice]:
    """Return one span per instance: merge bursts across short pauses, and drop incidental motion."""
    times = clip.times[profiles.frames.start :]
    energy = profiles.energy
    spans: list[slice] = []
    for burst in _drop_weak_spans(bursts, energy, _MIN_BURST_ENERGY_FRACTION):
        if spans and times[burst.start] - times[spans[-1].stop - 1] < MIN_INSTANCE_GAP_S:
            spans[-1] = slice(spans[-1].start, burst.stop)
        else:
            spans.append(burst)
    return _drop_weak_spans(spans, energy, _MIN_INSTANCE_ENERGY_FRACTION)


def _drop_weak_spans(spans: list[slice], energy: Float32Array, min_energy_fraction: float) -> list[slice]:
    max_energy = max(energy[span].sum() for span in spans)
    return [span for span in spans if energy[span].sum() >= min_energy_fraction * max_energy]


def _build_stationary_instance(
    example: Example, clip: CachedFlowClip, frames: range, peak_speed: float
) -> EventInstance:
    """Return an instance with a fixed box: the annotated one, or else the bounds of the motion in `frames`."""
    if example.box:
        centre = np.array([example.box.x, example.box.y])
        size = np.array([example.box.width, example.box.height])
    else:
        heatmap = np.asarray(sum(_read_motion_weights(example, clip, frames, peak_speed)))
        heatmap *= heatmap > _MIN_HEATMAP_FRACTION * np.percentile(heatmap[heatmap > 0], _HEATMAP_PEAK_PERCENTILE)
        x_bounds = _find_profile_bounds(heatmap.sum(axis=0))
        y_bounds = _find_profile_bounds(heatmap.sum(axis=1))
        bounds_px = np.array([x_bounds, y_bounds]) * clip.block_size_px
        centre = bounds_px.mean(axis=1)
        size = np.ptp(bounds_px, axis=1)
    centres = np.tile(centre, (len(frames), 1))
    if example.start is None or example.end is None:
        return _build_instance(example, clip, frames, centres, size)
    return EventInstance(example, clip, frames, example.start, example.end, centres, _clamp_box_size(size, clip))


def _fit_translating_instance(
    example: Example, clip: CachedFlowClip, profiles: _MotionProfiles
) -> EventInstance | None:
    """Return an instance whose box follows the subject, or None unless it crosses the image on a smooth path."""
    x_bounds = np.array([_find_profile_bounds(profile) for profile in profiles.x_profiles])
    y_bounds = np.array([_find_profile_bounds(profile) for profile in profiles.y_profiles])
    energy = profiles.energy
    column_count = profiles.x_profiles.shape[1]
    is_inside_image = (x_bounds[:, 0] > 1) & (x_bounds[:, 1] < column_count - 1)
    visible_indices = np.flatnonzero(is_inside_image & (energy > _MIN_VISIBLE_ENERGY_FRACTION * np.median(energy)))
    if len(visible_indices) < _MIN_PATH_FRAME_COUNT:
        return None

    # Horizontally the centroid is steadier than the bounds, which oscillate with the legs.
    centroid_x = profiles.x_profiles[visible_indices] @ (np.arange(column_count) + 0.5) / energy[visible_indices]
    observed_centres = np.column_stack([centroid_x, y_bounds[visible_indices].mean(axis=1)])
    observed_widths = np.ptp(x_bounds[visible_indices], axis=1)
    observed_heights = np.ptp(y_bounds[visible_indices], axis=1)
    observed_sizes = np.column_stack([observed_widths, observed_heights])
    size = np.percentile(observed_sizes, _BOX_SIZE_PERCENTILE, axis=0)

    frames = profiles.frames[visible_indices[0] : visible_indices[-1] + 1]
    times = clip.mid_times[frames.start : frames.stop]
    observed_indices = visible_indices - visible_indices[0]
    path = _fit_smooth_path(times[observed_indices], observed_centres, times)
    distance = np.linalg.norm(path[-1] - path[0])
    path_length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    residual_std = (observed_centres - path[observed_indices]).std()
    if (
        distance < _MIN_PATH_DISTANCE_BOX_SIDES * size.min()
        or distance < _MIN_PATH_STRAIGHTNESS * path_length
        or residual_std > _MAX_PATH_RESIDUAL_BOX_SIDES * size.min()
    ):
        return None
    return _build_instance(example, clip, frames, path * clip.block_size_px, size * clip.block_size_px)


def _fit_smooth_path(
    times: NDArray[np.float64], centres: NDArray[np.float64], query_times: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Fit a polynomial in time to each coordinate of `centres`, and return its values at `query_times`."""
    degree = int(np.clip(np.ptp(times) / _PATH_DURATION_PER_DEGREE_S + 1, 1, _MAX_PATH_DEGREE))
    polynomials = [np.polynomial.Chebyshev.fit(times, coordinates, degree) for coordinates in centres.T]
    return np.column_stack([polynomial(query_times) for polynomial in polynomials])


def _find_profile_bounds(profile: Float32Array) -> NDArray[np.float64]:
    """Return the two positions, in blocks, that trim `_BOX_TRIM_FRACTION` of the profile's mass from each end."""
    cumulative_mass = np.r_[0, np.cumsum(profile + 1e-9, dtype=np.float64)]
    bound_masses = np.array([_BOX_TRIM_FRACTION, 1 - _BOX_TRIM_FRACTION]) * cumulative_mass[-1]
    return np.asarray(np.interp(bound_masses, cumulative_mass, np.arange(len(cumulative_mass))))


def _build_instance(
    example: Example, clip: CachedFlowClip, frames: range, centres: NDArray[np.float64], size: NDArray[np.float64]
) -> EventInstance:
    """Return an instance whose start and end times are those of the flow intervals of `frames`."""
    start = float(clip.times[frames[0]] - clip.intervals[frames[0]])
    end = float(clip.times[frames[-1]])
    return EventInstance(example, clip, frames, start, end, centres, _clamp_box_size(size, clip))


def _clamp_box_size(size_px: NDArray[np.float64], clip: CachedFlowClip) -> tuple[float, float]:
    width, height = np.maximum(size_px, _MIN_BOX_SIDE_BLOCKS * clip.block_size_px)
    return float(width), float(height)
