"""Temporal segmentation: find the event instances in a recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from flow_recognition.events.alignment.alignment import is_cyclic
from flow_recognition.events.alignment.flow_cache import CachedFlowClip
from flow_recognition.events.alignment.localization import MIN_INSTANCE_GAP_S, localize_instances
from flow_recognition.events.alignment.period import compute_autocorrelation, find_periods
from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.recording.motion_energy import MotionEnergy, MotionSegment
from flow_recognition.events.recording.repetitions import MIN_REPETITION_DURATION_S, find_repetitions
from flow_recognition.settings import RecordingSettings

_CLIP_MARGIN_S = 1.0
"""The idle time that a clip keeps on each side of its instance, as negative training data."""

# Cyclic instances.
_CYCLES_PER_INSTANCE = 3
_INSTANCE_COUNT_ROUNDING = 0.2
_CYCLIC_INSTANCE_DURATION_S = 3.0
"""The duration per instance after which live capture of a cyclic motion stops."""
_MAX_CYCLIC_PAUSE_S = 0.5
_MAX_MEDIAN_CYCLIC_PAUSE_S = _MAX_CYCLIC_PAUSE_S / 4
_CYCLE_COUNT_TOLERANCE = 0.5
_MIN_PERIODIC_COVERAGE = 0.8
"""The minimum duration of the periodic spans, relative to that of the one-shot repetitions."""
_SEGMENTS_PER_CYCLE = 4
"""Estimates the number of cycles of a motion without a measurable period."""

# Periodicity.
_PRINCIPAL_COMPONENT_COUNT = 16
_MAX_PCA_FRAME_COUNT = 200
_PERIOD_SCALES = np.geomspace(0.7, 1.4, 21)
_MIN_CYCLE_CORRELATION = 0.4

# One-shot instances.
_MAX_ONE_SHOT_DURATION_S = 12.0
"""A longer motion is cyclic even if it has no measurable period."""
_MIN_REPETITION_PERIOD_S = 0.65
"""Faster repetitions are oscillations within one gesture."""
_STOP_DELAY_FACTOR = 1.2
"""After this multiple of the last instance's duration, another repetition would have been detected."""

type _SegmentGroup = Sequence[MotionSegment]


@dataclass(frozen=True)
class TimeSpan:
    """An interval of a recording.

    Attributes:
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        cycles: The number of cycles in the interval; 0 for a one-shot motion.
    """

    start: float
    end: float
    cycles: float = 0


class ClipSpans(NamedTuple):
    """An event instance, and the interval around it that contains no other motion."""

    instance: TimeSpan
    clip: TimeSpan


def segment_recording(recording: CachedFlowClip, settings: RecordingSettings) -> list[ClipSpans]:
    """Return the event instances of `recording`, in order, each with the interval to save as its clip."""
    motion = MotionEnergy()
    velocities = recording.read_velocities(range(len(recording.times)))
    for velocity, time_s, interval_s in zip(velocities, recording.times, recording.intervals, strict=True):
        motion.add_frame(velocity, time_s, interval_s)
    segments = motion.find_segments()
    if not segments:
        return []
    instances = _find_instances(recording, motion, segments, settings)
    if not instances:
        return []
    midpoints = [(earlier.end + later.start) / 2 for earlier, later in pairwise(instances)]
    bounds = pairwise([-np.inf, *midpoints, np.inf])
    return [
        ClipSpans(instance, _compute_clip_span(instance, segments, min_start, max_end))
        for instance, (min_start, max_end) in zip(instances, bounds, strict=True)
    ]


def find_stationary_instances(motion: MotionEnergy, settings: RecordingSettings) -> list[TimeSpan]:
    """Return the instances of a motion that repeats at one image position."""
    segments = motion.find_segments()
    expected_count = settings.repetitions
    spans = []
    if expected_count > 1 and settings.kind != "cyclic":
        for indices in find_repetitions(motion, segments, expected_count):
            spans.append(TimeSpan(segments[indices[0]].start, segments[indices[-1]].end))
    if settings.kind != "one-shot":
        cyclic_instances = _find_cyclic_instances(motion, segments, spans, settings)
        if cyclic_instances:
            return cyclic_instances
    return [] if spans and _is_single_motion(spans, segments) else spans


def is_capture_complete(instances: Sequence[TimeSpan], time_s: float, settings: RecordingSettings) -> bool:
    """Return whether live capture can stop: the last instance has ended, or enough cycles are recorded."""
    if len(instances) < settings.repetitions:
        return False
    last_instance = instances[-1]
    idle_time_s = time_s - last_instance.end
    if last_instance.cycles:
        required_duration_s = _CYCLIC_INSTANCE_DURATION_S * len(instances)
        return idle_time_s >= MIN_INSTANCE_GAP_S or _sum_durations(instances) >= required_duration_s
    last_duration_s = last_instance.end - last_instance.start
    return idle_time_s >= max(MIN_INSTANCE_GAP_S, _STOP_DELAY_FACTOR * last_duration_s)


def _find_instances(
    recording: CachedFlowClip, motion: MotionEnergy, segments: Sequence[MotionSegment], settings: RecordingSettings
) -> list[TimeSpan]:
    """Return stationary repetitions, crossings of the image, or else the dominant motion."""
    instances = find_stationary_instances(motion, settings)
    crossings = _find_crossings(recording) if settings.kind != "one-shot" else []
    groups = _group_segments(segments, MIN_INSTANCE_GAP_S)
    stationary_groups = [group for group in groups if not _has_overlap(_get_group_span(group), crossings)]
    stationary_instances = [instance for instance in instances if not _has_overlap(instance, crossings)]
    # Walking is the event only if it is the most frequent motion. Otherwise the user walks from and to the keyboard.
    has_stationary_cycles = any(instance.cycles for instance in stationary_instances)
    if len(crossings) > len(stationary_instances) and not has_stationary_cycles:
        is_walking_event = len(crossings) >= settings.repetitions or not stationary_groups
        instances = [_extend_crossing(crossing, segments) for crossing in crossings] if is_walking_event else []
    return instances or _find_dominant_motion(stationary_groups or groups, recording.times[-1], settings)


def _find_cyclic_instances(
    motion: MotionEnergy,
    segments: Sequence[MotionSegment],
    repetitions: Sequence[TimeSpan],
    settings: RecordingSettings,
) -> list[TimeSpan]:
    """Return the instances of a cyclic motion, or none if the one-shot `repetitions` explain the recording better."""
    expected_count = settings.repetitions
    # Gestures in quick succession are periodic too, so many more cycles than `expected_count` are required.
    min_cycle_count = 2 if settings.kind == "cyclic" else 2 * max(expected_count, _CYCLES_PER_INSTANCE)
    periodic_spans = []
    for group in _group_segments(segments, _MAX_CYCLIC_PAUSE_S):
        span = _find_periodic_span(motion, group)
        if span and span.cycles >= min_cycle_count - _CYCLE_COUNT_TOLERANCE:
            periodic_spans.append(span)
    if periodic_spans and _sum_durations(periodic_spans) >= _MIN_PERIODIC_COVERAGE * _sum_durations(repetitions):
        max_count_per_span = max(expected_count // len(periodic_spans), 1)
        instances = []
        for span in periodic_spans:
            instances += _split_cyclic_span(span, max_count_per_span)
        return instances

    if len(repetitions) < min_cycle_count:
        return []
    pauses = [later.start - earlier.end for earlier, later in pairwise(repetitions)]
    if np.median(pauses) < _MAX_MEDIAN_CYCLIC_PAUSE_S and max(pauses) < _CYCLIC_INSTANCE_DURATION_S:
        span = TimeSpan(repetitions[0].start, repetitions[-1].end, len(repetitions))
        return _split_cyclic_span(span, expected_count)
    return []


def _has_overlap(span: TimeSpan | MotionSegment, other_spans: Sequence[TimeSpan]) -> bool:
    """Return whether `span` overlaps any of `other_spans`."""
    return any(span.start < other.end and other.start < span.end for other in other_spans)


def _sum_durations(spans: Sequence[TimeSpan]) -> float:
    """Return the total duration of `spans`, in seconds."""
    return sum(span.end - span.start for span in spans)


def _get_group_span(group: _SegmentGroup) -> TimeSpan:
    """Return the interval from the first to the last segment of `group`."""
    return TimeSpan(group[0].start, group[-1].end)


def _group_segments(segments: Sequence[MotionSegment], min_pause_s: float) -> Sequence[_SegmentGroup]:
    """Return the significant segments, split into groups at every pause of at least `min_pause_s`."""
    if not segments:
        return []
    magnitudes = np.sort([segment.magnitude for segment in segments])
    weights = magnitudes**0.5
    weighted_median = magnitudes[np.searchsorted(np.cumsum(weights), weights.sum() / 2)]
    significant = [segment for segment in segments if segment.is_significant(weighted_median)]
    split_indices = [
        index
        for index, (earlier, later) in enumerate(pairwise(significant), 1)
        if later.start - earlier.end >= min_pause_s
    ]
    return [significant[start:stop] for start, stop in pairwise([0, *split_indices, len(significant)]) if start < stop]


def _find_periodic_span(motion: MotionEnergy, group: _SegmentGroup) -> TimeSpan | None:
    """Return the longest interval of `group` in which each cycle correlates with the next. The period may drift."""
    frames = slice(group[0].frames.start, group[-1].frames.stop)
    times = motion.times[frames]
    descriptors = motion.descriptors[frames]
    descriptors = descriptors - descriptors.mean(axis=0)
    stride = len(descriptors) // _MAX_PCA_FRAME_COUNT + 1
    _, _, principal_axes = np.linalg.svd(descriptors[::stride], full_matrices=False)
    signal = descriptors @ principal_axes[:_PRINCIPAL_COMPONENT_COUNT].T
    period_estimate = find_periods([compute_autocorrelation(times, signal)], is_translating=False)
    if not period_estimate:
        return None
    (period_s,), _ = period_estimate

    # Correlate the signal with itself one scaled period later, in a sliding window of one period.
    cycle_start_times = times[times + period_s <= times[-1]]
    lagged_indices = np.searchsorted(times, cycle_start_times + period_s * _PERIOD_SCALES[:, None])
    lagged_signal = signal[lagged_indices.clip(max=len(times) - 1)]  # Shape (scales, frames, components).
    current_signal = signal[: len(cycle_start_times)]
    window_size = max(int(np.searchsorted(times, times[0] + period_s)), 1)
    covariance = uniform_filter1d((current_signal * lagged_signal).sum(axis=2), window_size)
    power = uniform_filter1d(((current_signal**2 + lagged_signal**2) / 2).sum(axis=2), window_size)
    is_periodic = (covariance > _MIN_CYCLE_CORRELATION * power).any(axis=0)

    run_bounds = np.flatnonzero(np.diff(np.r_[False, is_periodic, False])).reshape(-1, 2)
    if not len(run_bounds):
        return None
    start_index, stop_index = run_bounds[np.ptp(run_bounds, axis=1).argmax()]
    start = float(cycle_start_times[start_index])
    end = float(cycle_start_times[stop_index - 1] + period_s)
    return TimeSpan(start, end, (end - start) / period_s)


def _split_cyclic_span(span: TimeSpan, max_count: int) -> list[TimeSpan]:
    """Split `span` into 1 to `max_count` equal instances, of about `_CYCLES_PER_INSTANCE` cycles or more."""
    count = int(np.clip(span.cycles / _CYCLES_PER_INSTANCE + _INSTANCE_COUNT_ROUNDING, 1, max_count))
    boundaries = np.linspace(span.start, span.end, count + 1).tolist()
    return [TimeSpan(start, end, span.cycles / count) for start, end in pairwise(boundaries)]


def _is_single_motion(repetitions: Sequence[TimeSpan], segments: Sequence[MotionSegment]) -> bool:
    """Return whether `repetitions` are oscillations within one gesture, or similar parts of one continuous motion."""
    start = repetitions[0].start
    end = repetitions[-1].end
    period_s = (end - start) / len(repetitions)
    group_spans = [_get_group_span(group) for group in _group_segments(segments, _MAX_CYCLIC_PAUSE_S)]
    is_continuous = any(span.start <= start and end <= span.end for span in group_spans)
    has_lead_in_and_out = any(span.start < start and end < span.end for span in group_spans)
    min_period_s = _MIN_REPETITION_PERIOD_S * (2 if has_lead_in_and_out else 1)
    return period_s < min_period_s or (is_continuous and period_s > _MAX_ONE_SHOT_DURATION_S / 2)


def _find_crossings(recording: CachedFlowClip) -> list[TimeSpan]:
    """Return the intervals in which a subject crosses the image with a periodic motion, such as walking."""
    example = Example(recording.file, "", location=str(recording.file))
    instances = [instance for instance in localize_instances(example, recording) if instance.is_translating]
    if not instances:
        return []
    if not is_cyclic(instances, instances[0].box_aspect):
        return []
    return [TimeSpan(instance.start, instance.end, 1) for instance in instances]


def _extend_crossing(crossing: TimeSpan, segments: Sequence[MotionSegment]) -> TimeSpan:
    """Extend `crossing` by the motion of entering and leaving the image, up to `_CLIP_MARGIN_S` on each side."""
    overlapping = [segment for segment in segments if _has_overlap(segment, [crossing])]
    start = min([crossing.start, *(segment.start for segment in overlapping)])
    end = max([crossing.end, *(segment.end for segment in overlapping)])
    start = max(start, crossing.start - _CLIP_MARGIN_S)
    end = min(end, crossing.end + _CLIP_MARGIN_S)
    return TimeSpan(start, end, crossing.cycles)


def _find_dominant_motion(
    groups: Sequence[_SegmentGroup], recording_end_s: float, settings: RecordingSettings
) -> list[TimeSpan]:
    """Return the largest group as one instance, or as several if it is an irregular cyclic motion."""
    # Motion that continues to the end of the recording is the user's return to the keyboard.
    finished_groups = [group for group in groups if recording_end_s - group[-1].end >= _MAX_CYCLIC_PAUSE_S]
    largest_group = max(finished_groups or groups, key=lambda group: sum(segment.magnitude for segment in group))
    span = _get_group_span(largest_group)
    duration_s = span.end - span.start
    if settings.kind == "cyclic" or (settings.kind == "auto" and duration_s > _MAX_ONE_SHOT_DURATION_S):
        cycle_count = len(largest_group) / _SEGMENTS_PER_CYCLE
        return _split_cyclic_span(replace(span, cycles=cycle_count), settings.repetitions)
    return [span] if duration_s >= MIN_REPETITION_DURATION_S else []


def _compute_clip_span(
    instance: TimeSpan, segments: Sequence[MotionSegment], min_start: float, max_end: float
) -> TimeSpan:
    """Return `instance` with margins that exclude other significant motion, between `min_start` and `max_end`."""
    max_magnitude = max((segment.magnitude for segment in segments if _has_overlap(segment, [instance])), default=0)
    start = max(instance.start - _CLIP_MARGIN_S, min_start)
    end = min(instance.end + _CLIP_MARGIN_S, max_end)
    for segment in segments:
        if not segment.is_significant(max_magnitude):
            continue
        if segment.start < instance.start:
            start = max(start, min(segment.end, instance.start))
        if segment.end > instance.end:
            end = min(end, max(segment.start, instance.end))
    return TimeSpan(start, end)
