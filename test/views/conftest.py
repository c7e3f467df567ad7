"""Fixtures for the overlay, plot and marker tests."""

import pytest
from tracks import build_track

from flow_recognition import Box, Estimate

CENTRED_BOX = Box(80, 60, 40, 40)
MIN_TRACK_PROBABILITY = 0.5


@pytest.fixture
def make_estimate():
    """Return a factory of estimates whose samples all have one label, box and phase."""

    def build_estimate(model, time=0.0, box=CENTRED_BOX, label_index=0, phase=0.5, probability=0.9, events=()):
        track = build_track(box, model, time, label_index, phase, probability)
        tracks = (track,) if probability > MIN_TRACK_PROBABILITY else ()
        return Estimate(**vars(track.posterior), tracks=tracks, events=events)

    return build_estimate
