"""Limit the duration of the user's negative clips, and split them into training segments without instances."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from flow_recognition.errors import InputError
from flow_recognition.events.alignment.flow_cache import CachedFlowClip
from flow_recognition.events.training.folds import TrainingSegment
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.sources import open_source
from flow_recognition.settings import SourceSettings

MAX_NEGATIVE_DURATION_S = 1800
"""The limit on the total duration. The flow of all negatives is cached on disk, and all of it is tracked."""
_RATE_SAMPLE_FRAME_COUNT = 16

_SEGMENT_DURATION_S = 10
_MIN_SEGMENT_FRAME_COUNT = 3


def check_negative_duration(clips: Sequence[Path], settings: SourceSettings) -> None:
    """Raise `InputError` if the total duration of `clips` exceeds `MAX_NEGATIVE_DURATION_S`."""
    total_duration_s = 0.0
    for clip in clips:
        total_duration_s += _estimate_duration(open_source(clip, settings))
        if total_duration_s > MAX_NEGATIVE_DURATION_S:
            raise InputError(
                f"{clip}: with this clip the negatives last {total_duration_s:,.0f} s, and the limit is "
                f"{MAX_NEGATIVE_DURATION_S:,} s in total; give fewer or shorter clips"
            )


def split_negative_clip(clip: CachedFlowClip) -> list[TrainingSegment]:
    """Split `clip` into segments of about `_SEGMENT_DURATION_S`, with equal frame counts and no instances."""
    frame_count = len(clip.times)
    segment_count = round(float(clip.intervals.sum()) / _SEGMENT_DURATION_S)
    segment_count = max(min(segment_count, frame_count // _MIN_SEGMENT_FRAME_COUNT), 1)
    boundaries = [frame_count * index // segment_count for index in range(segment_count + 1)]
    return [TrainingSegment(clip, range(start, stop), ()) for start, stop in pairwise(boundaries)]


def _estimate_duration(source: FrameSource) -> float:
    """Return the duration of `source` in seconds, from its frame count and its first frame intervals.

    A source that states no frame count is decoded, but not beyond `MAX_NEGATIVE_DURATION_S`.
    """
    times_s = []
    for frame in source:
        times_s.append(frame.time)
        if source.length and len(times_s) == _RATE_SAMPLE_FRAME_COUNT:
            return (source.length - 1) * float(np.median(np.diff(times_s)))
        if frame.time > MAX_NEGATIVE_DURATION_S:
            break
    return times_s[-1]
