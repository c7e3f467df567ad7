"""Data association of filters with track ids."""

import numpy as np
import pytest

from flow_recognition import Box
from flow_recognition.events.tracking.track_ids import TargetObservation, TrackIdAssigner
from flow_recognition.flow.field import FlowField

INTERVAL_S = 0.1


def build_observation(filter_id, time, x, vx=0.0):
    """Return the observation of a target that is 100 pixels tall."""
    return TargetObservation(filter_id, time, Box(x, 240, 50, 100), np.array([vx, 0.0]))


def observe_targets(assigner, observations, live_filter_ids=None):
    """Advance to the time of ``observations``, and return their track ids."""
    field = FlowField.create_empty(observations[0].time, INTERVAL_S, (640, 480), 4)
    assigner.update(field, live_filter_ids or [observation.filter_id for observation in observations])
    return assigner.assign_track_ids(observations)


def observe_target(assigner, filter_id, time, x, vx=0.0, live_filter_ids=None):
    (track_id,) = observe_targets(assigner, [build_observation(filter_id, time, x, vx)], live_filter_ids)
    return track_id


def build_assigner_with_track(vx=0.0, duration_s=1.0):
    """Return an assigner in which filter 0 has tracked a target up to x = 100 at time 0, under id 1."""
    assigner = TrackIdAssigner()
    for time in np.linspace(-duration_s, 0, round(duration_s / INTERVAL_S) + 1):
        assert observe_target(assigner, 0, time, 100 + vx * time, vx) == 1
    return assigner


@pytest.mark.parametrize(("gap_s", "x", "expected_id"), [(20, 110, 1), (20, 300, 2), (40, 110, 2)])
def test_stationary_track_is_reassociated_within_gate_and_timeout(gap_s, x, expected_id):
    assert observe_target(build_assigner_with_track(), 1, gap_s, x) == expected_id


@pytest.mark.parametrize(("gap_s", "x", "expected_id"), [(1.5, 250, 1), (1.5, 100, 2), (2.5, 300, 2)])
def test_moving_track_is_reassociated_at_predicted_position(gap_s, x, expected_id):
    assert observe_target(build_assigner_with_track(vx=100), 1, gap_s, x, vx=100) == expected_id


def test_tentative_track_times_out_early():
    assert observe_target(build_assigner_with_track(duration_s=0.2), 1, 0.8, 100) == 2


def test_track_of_live_filter_is_not_reassigned():
    assert observe_target(build_assigner_with_track(), 1, INTERVAL_S, 100, live_filter_ids=[0, 1]) == 2


@pytest.mark.parametrize(("vx", "expected_id"), [(100, 1), (-100, 2)])
def test_velocity_reversal_starts_new_track(vx, expected_id):
    assert observe_target(build_assigner_with_track(vx=100), 0, INTERVAL_S, 160, vx) == expected_id


def test_adjacent_targets_keep_ids_where_greedy_matching_swaps_them():
    """Both targets reappear further right, so the left one is nearest to the right track."""
    assigner = TrackIdAssigner()
    for time in np.linspace(-1, 0, 11):
        assert observe_targets(assigner, [build_observation(0, time, 100), build_observation(1, time, 140)]) == [1, 2]
    assert observe_targets(assigner, [build_observation(2, 5, 122), build_observation(3, 5, 165)]) == [1, 2]


def test_ids_follow_targets_when_crossing_filters_exchange_them():
    assigner = TrackIdAssigner()
    for time in np.linspace(-1, 0, 11):
        rightward = build_observation(0, time, 300 + 100 * time, vx=100)
        leftward = build_observation(1, time, 300 - 100 * time, vx=-100)
        assert observe_targets(assigner, [rightward, leftward]) == [1, 2]
    leftward = build_observation(0, INTERVAL_S, 290, vx=-100)
    rightward = build_observation(1, INTERVAL_S, 310, vx=100)
    assert observe_targets(assigner, [rightward, leftward]) == [1, 2]


def test_track_ids_continue_from_last_issued_id():
    assert observe_target(TrackIdAssigner(last_track_id=7), 0, 0, 100) == 8
