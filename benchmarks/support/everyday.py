"""False alarms in everyday footage, which contains none of the trained events."""

from collections import Counter
from pathlib import Path

import av

from benchmarks.support.harness import detect_events, find_data_files

_SECONDS_PER_MINUTE = 60
_SECONDS_PER_HOUR = 3600


def measure_everyday_false_alarms(model_path: Path) -> str:
    """Return the number of events in the ``everyday`` clips as text: in total, per hour and per clip."""
    clips = find_data_files("everyday/*.mp4")
    duration_s = sum(map(_read_duration, clips))
    events = detect_events(model_path, clips)
    events_per_hour = len(events) * _SECONDS_PER_HOUR / duration_s
    summary = f"{len(events)} in {duration_s / _SECONDS_PER_MINUTE:.1f} min, {events_per_hour:.0f} per hour"
    count_by_clip = Counter(Path(event["source"]).stem for event in events)
    clip_counts = ", ".join(f"{clip_name} {count}" for clip_name, count in count_by_clip.most_common())
    return f"{summary}: {clip_counts}" if events else summary


def _read_duration(clip: Path) -> float:
    """Return the duration of a video file in seconds."""
    with av.open(clip) as container:
        return container.duration / av.time_base
