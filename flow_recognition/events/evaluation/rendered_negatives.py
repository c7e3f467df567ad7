"""The shipped video of rendered negatives, on which false alarms are counted. Nothing is trained on it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from flow_recognition.events.model.event_model import EventModel
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.settings import FlowSettings

NEGATIVE_VIDEO_PATH = Path(__file__).parents[1] / "training" / "negatives.mp4"
SCENE_GAP_S = 11.0
"""The time between two scenes. It exceeds the largest valid `FlowSettings.max_gap`, so flow and tracker restart."""
SHARD_COUNT = 4
"""The scenes are divided into this many parallel jobs. The results do not depend on it."""


def read_negative_shard(shard_index: int) -> Iterator[Frame]:
    """Yield the frames of every `SHARD_COUNT`-th scene, starting with the scene at `shard_index`."""
    scene_index = 0
    previous_time_s = 0.0
    for frame in open_source(NEGATIVE_VIDEO_PATH):
        if frame.time - previous_time_s > SCENE_GAP_S / 2:
            scene_index += 1
        previous_time_s = frame.time
        if scene_index % SHARD_COUNT == shard_index:
            yield frame


def reset_max_gap(model: EventModel) -> EventModel:
    """Return `model` with the default `max_gap`. One below the video's frame interval would give no flow."""
    return replace(model, flow=replace(model.flow, max_gap=FlowSettings().max_gap))
