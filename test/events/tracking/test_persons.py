"""The association of results with the persons of a position prior."""

import pytest
from tracks import build_track, build_translation_model

from flow_recognition import Box, Event, load_model
from flow_recognition.events.tracking.persons import PersonAssigner, select_target_box

LEFT_BOX = Box(100, 200, 80, 300)
RIGHT_BOX = Box(300, 200, 80, 300)
PERSONS = {"left": LEFT_BOX, "right": RIGHT_BOX}


def build_hand_event(x):
    return Event("wave", 0, 1, Box(x, 100, 40, 40), 0.9, 1)


@pytest.mark.parametrize(("x", "expected_persons"), [(100, ["left"]), (170, ["left"]), (400, ["right"]), (600, [])])
def test_event_belongs_to_nearest_person_within_reach(x, expected_persons):
    assigner = PersonAssigner()
    assigner.update(0.5, PERSONS)
    assert [event.person for event in assigner.assign_events([build_hand_event(x)])] == expected_persons


def test_event_is_associated_with_boxes_at_its_middle():
    assigner = PersonAssigner()
    assigner.update(0.5, PERSONS)
    assigner.update(1.3, {"left": RIGHT_BOX, "right": LEFT_BOX})
    (event,) = assigner.assign_events([build_hand_event(100)])
    assert event.person == "left"


def test_track_keeps_person_whom_detector_misses_briefly():
    assigner = PersonAssigner()
    assigner.update(0.0, PERSONS)
    assigner.update(0.5, {"right": RIGHT_BOX})
    (track,) = assigner.assign_tracks([build_track(LEFT_BOX)])
    assert track.person == "left"


def test_track_between_two_persons_does_not_alternate():
    assigner = PersonAssigner()
    assigner.update(0.0, PERSONS)
    persons = []
    for x in (198, 202, 198, 202):
        (track,) = assigner.assign_tracks([build_track(Box(x, 100, 40, 40))])
        persons.append(track.person)
    assert persons == ["left"] * 4


@pytest.mark.parametrize("prior", [None, {}, LEFT_BOX])
def test_results_are_unchanged_without_person_boxes(prior):
    assigner = PersonAssigner()
    assigner.update(0.5, prior)
    events = [build_hand_event(600)]
    assert assigner.assign_events(events) == events


def test_person_box_confines_samples_of_brightness_likelihood_only():
    assert select_target_box(PERSONS, build_translation_model("wave")) == LEFT_BOX
    assert select_target_box(PERSONS, load_model("builtin")) is None
