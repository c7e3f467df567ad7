"""Data association of hand-built detections with object tracks."""

import numpy as np

from flow_recognition import Box
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.tracking.detection import Detection
from flow_recognition.objects.tracking.track import MIN_CONFIRMATION_DETECTIONS
from flow_recognition.objects.tracking.tracker import ObjectTracker

INTERVAL_S = 0.1


def build_detection(x, side_px=40, dx=0.0):
    """Return a square detection. All have the same descriptor."""
    view = ObjectView(np.zeros(4, np.uint8), np.zeros(3), is_hand_held=False)
    box = Box(x, 240, side_px, side_px)
    return Detection(np.zeros((1, 1), np.uint8), box, side_px**2, np.array([dx, 0.0]), view)


def track_detections(detections_by_frame):
    """Return the x of every track that has a detection in the last frame, by track id."""
    tracker = ObjectTracker()
    for index, detections in enumerate(detections_by_frame):
        tracker.update(FlowField.create_empty(index * INTERVAL_S, INTERVAL_S, (640, 480), 4), detections)
    return {track.id: track.box.x for track in tracker.tracks if track.detection}


def test_adjacent_objects_keep_ids_where_greedy_matching_swaps_them():
    """Both objects jump right, so the cheapest pair is the left detection with the right track."""
    initial = [build_detection(100, dx=-2), build_detection(130, dx=2)]
    shifted = [build_detection(117), build_detection(149)]
    assert track_detections([initial] * MIN_CONFIRMATION_DETECTIONS + [shifted]) == {1: 117, 2: 149}


def test_confirmed_track_is_matched_before_nearer_tentative_track():
    frames = [[build_detection(100)]] * MIN_CONFIRMATION_DETECTIONS
    frames.append([build_detection(100), build_detection(160)])
    frames.append([build_detection(140)])
    assert track_detections(frames) == {1: 140}


def test_detection_outside_gate_starts_new_track():
    frames = [[build_detection(100)]] * MIN_CONFIRMATION_DETECTIONS
    frames.append([build_detection(200)])
    assert track_detections(frames) == {2: 200}


def test_gate_follows_constant_velocity_prediction():
    frames = [[build_detection(x, dx=100)] for x in (100, 200, 300)]
    assert track_detections(frames) == {1: 300}
