"""The hysteresis of reported tracks."""

from tracks import build_track

from flow_recognition import Box
from flow_recognition.events.tracking.track_confirmation import TrackConfirmer

TRACK = build_track(Box(50, 50, 20, 20), probability=0.91)
FRAME_INTERVAL_S = 0.04


def list_reported_counts(presences):
    confirmer = TrackConfirmer()
    return [
        len(confirmer.update(index * FRAME_INTERVAL_S, [TRACK] * is_present, announced_ids=()))
        for index, is_present in enumerate(presences)
    ]


def test_intermittent_track_is_never_reported():
    assert list_reported_counts([1, 0, 1, 1, 0, 1, 1, 1, 0]) == [0] * 9


def test_persistent_track_is_reported_until_it_is_lost():
    assert list_reported_counts([1, 1, 1, 1, 1, 0, 1]) == [0, 0, 0, 1, 1, 0, 0]


def test_announced_track_is_confirmed_immediately():
    confirmer = TrackConfirmer()
    assert confirmer.update(0, [TRACK], announced_ids={TRACK.id}) == (TRACK,)
    assert confirmer.update(FRAME_INTERVAL_S, [TRACK], announced_ids=()) == (TRACK,)
