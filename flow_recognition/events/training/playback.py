"""Data augmentation in time: the playback of a training segment."""

from collections.abc import Iterator

import numpy as np

from flow_recognition.events.features.appearance_filter import AppearanceFilter
from flow_recognition.events.features.temporal_filter import TemporalFilterBank
from flow_recognition.events.training.augmentation import AugmentationParams
from flow_recognition.events.training.folds import TrainingSegment


def play_time_warped(
    segment: TrainingSegment, params: AugmentationParams, rng: np.random.Generator
) -> Iterator[tuple[int, TemporalFilterBank, AppearanceFilter]]:
    """Play `segment` at a randomly varying rate, and sometimes at half the frame rate.

    Yields:
        The frame index, and the filters after that frame.
    """
    clip = segment.clip
    times = clip.times[segment.frames.start : segment.frames.stop]
    knot_times = np.arange(times[0] - rng.random(), times[-1] + 1, params.rate_knot_interval_s)
    local_log_rates = np.interp(times, knot_times, rng.normal(0, params.local_log_rate_std, len(knot_times)))
    rates = np.exp(local_log_rates + rng.normal(0, params.segment_log_rate_std)).astype(np.float32)
    frame_stride = 2 if rng.random() < params.frame_merge_probability else 1

    temporal_filter = TemporalFilterBank(*clip.first_field.block_shape)
    appearance_filter = AppearanceFilter(*clip.first_field.block_shape)
    displacement = np.zeros(1, np.float32)
    elapsed_s = 0.0
    frames = zip(clip.read_velocities(segment.frames), clip.read_appearances(segment.frames), strict=True)
    for offset, (velocity, appearance) in enumerate(frames):
        frame_index = segment.frames[offset]
        interval_s = float(clip.intervals[frame_index])
        displacement = displacement + velocity * np.float32(interval_s)
        elapsed_s += interval_s
        if offset % frame_stride == 0 and elapsed_s:
            warped_velocity = np.asarray(displacement * (rates[offset] / np.float32(elapsed_s)))
            warped_interval_s = elapsed_s / float(rates[offset])
            temporal_filter.update(warped_velocity, warped_interval_s)
            appearance_filter.update(appearance, warped_interval_s)
            yield frame_index, temporal_filter, appearance_filter
            displacement = np.zeros(1, np.float32)
            elapsed_s = 0.0
