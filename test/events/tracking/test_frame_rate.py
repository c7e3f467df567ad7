"""The warning about a frame rate that is too low for a model."""

from itertools import islice

import numpy as np
import pytest
from tracks import build_motion

from flow_recognition import EventTracker, detect, load_model, open_source
from flow_recognition.events.tracking.frame_rate import compute_min_frame_rate
from flow_recognition.flow.field import FlowField


@pytest.fixture(scope="module")
def model():
    return load_model("builtin")


def feed_static_fields(tracker, times):
    for time, interval in zip(times, np.diff(times, prepend=times[0]), strict=True):
        tracker.update(FlowField.create_empty(float(time), float(interval), (160, 120), 4))


def test_low_frame_rate_logs_one_warning_with_rates_and_labels(model, caplog):
    feed_static_fields(EventTracker(model), np.arange(50) / 5)
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert "frame rate of 5.0 Hz" in record.message
    assert "'running' (needs 10 Hz), 'stop' (needs 8 Hz)" in record.message
    assert all(f"{label!r} (needs" in record.message for label in model.labels)


def test_warning_omits_labels_with_sufficient_frame_rate(model, caplog):
    feed_static_fields(EventTracker(model), np.arange(20) / 7.5)
    assert "'running'" in caplog.text
    assert "'walking'" not in caplog.text


def test_frame_interval_above_max_gap_logs_warning(model, caplog):
    feed_static_fields(EventTracker(model), np.arange(10) * 2.0)
    assert "frame rate of 0.5 Hz" in caplog.text


@pytest.mark.parametrize("rate_hz", [10, 25])
def test_sufficient_frame_rate_logs_no_warning(model, caplog, rate_hz):
    feed_static_fields(EventTracker(model), np.arange(50) / rate_hz)
    assert not caplog.records


def test_isolated_gaps_log_no_warning(model, caplog):
    feed_static_fields(EventTracker(model), np.cumsum([0.04, 0.04, 0.04, 0.9] * 10))
    assert not caplog.records


def test_disabled_check_logs_no_warning(model, caplog):
    feed_static_fields(EventTracker(model, check_frame_rate=False), np.arange(10) / 5)
    assert not caplog.records


def test_replaced_model_is_checked_again(model, caplog):
    tracker = EventTracker(model)
    feed_static_fields(tracker, np.arange(10) / 5)
    tracker.reconfigure(load_model("builtin"), tracker.settings)
    feed_static_fields(tracker, np.arange(10, 20) / 5)
    assert len(caplog.records) == 2


def test_min_frame_rate_resolves_oscillation_within_event():
    three_oscillations = np.sin(np.linspace(0, 6 * np.pi, 65, dtype=np.float32))[:, None]
    assert compute_min_frame_rate(build_motion(duration=2)) == pytest.approx(6.5 / 2)
    oscillating = build_motion(duration=2, trajectory=three_oscillations)
    assert compute_min_frame_rate(oscillating) == pytest.approx(5 * 1.5, rel=0.02)


@pytest.mark.parametrize("frame_step", [4, 5])
def test_decimated_walk_is_detected_or_causes_warning(model, data, caplog, frame_step):
    frames = islice(open_source(data / "actions/test/person20_walking_d3_uncomp.avi"), 0, 325, frame_step)
    labels = {event.label for event in detect(model, frames)}
    assert "walking" in labels or "'walking'" in caplog.text
