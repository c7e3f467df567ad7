"""Pedestrians who cross and occlude one another, tracked with the built-in model. The sequence has no labels."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.support.harness import CROWD_SEQUENCE, Row
from flow_recognition.events.model.serialization import load_model
from flow_recognition.events.tracking.pipeline import watch


def run_benchmark() -> Iterator[Row]:
    """Yield the number of simultaneous tracks and the length of every track."""
    track_counts = []
    frame_count_by_id: Counter[int] = Counter()
    for frame_result in watch(load_model("builtin"), CROWD_SEQUENCE):
        tracks = frame_result.estimate.tracks
        track_counts.append(len(tracks))
        frame_count_by_id.update(track.id for track in tracks)
    yield "Crowd: simultaneous tracks, median and maximum", "", f"{np.median(track_counts):g}, {max(track_counts)}"
    track_lengths = ", ".join(map(str, frame_count_by_id.values()))
    yield f"Crowd: track lengths, of {len(track_counts)} frames", "", track_lengths
