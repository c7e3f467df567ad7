"""Thresholding and repeat suppression."""

from dataclasses import replace

import numpy as np
import pytest
from tracks import build_model, build_motion

from flow_recognition import Box, Event
from flow_recognition.events.tracking.event_extraction import EventExtractor, find_stroke_labels

EVENT = Event("wave", start=0, end=1, box=Box(50, 50, 20, 40), probability=0.9, track=1)
THRESHOLD = 0.5


@pytest.mark.parametrize(
    ("changes", "is_reported"),
    [
        ({"start": 0.7, "end": 1.7}, False),
        ({"start": 0.8, "end": 1.8}, True),
        ({"track": 2}, True),
        ({"label": "squat"}, True),
    ],
)
def test_extractor_suppresses_only_overlapping_event_of_same_track_and_label(changes, is_reported):
    extractor = EventExtractor()
    assert extractor.extract_events([EVENT], THRESHOLD) == (EVENT,)
    later_event = replace(EVENT, **changes)
    assert (later_event in extractor.extract_events([later_event], THRESHOLD)) == is_reported


def test_event_below_threshold_does_not_suppress_repeat():
    improbable_event = replace(EVENT, probability=0.4)
    assert EventExtractor().extract_events([improbable_event, EVENT], THRESHOLD) == (EVENT,)


@pytest.mark.parametrize(("gap_s", "is_reported"), [(0.1, False), (0.6, True)])
def test_extractor_suppresses_stroke_that_leaves_no_time_to_return(gap_s, is_reported):
    later_event = replace(EVENT, start=EVENT.end + gap_s, end=3)
    events = EventExtractor({EVENT.label}).extract_events([EVENT, later_event], THRESHOLD)
    assert (later_event in events) == is_reported


def test_stroke_labels_are_elastic_and_do_not_return():
    out_and_back = np.float32([[1], [1], [0], [-1], [-1]])
    model = build_model(
        build_motion(label="swipe", is_elastic=True),
        build_motion(label="raise_and_lower", is_elastic=True, trajectory=out_and_back),
        build_motion(label="word"),
    )
    assert find_stroke_labels(model) == {"swipe"}
