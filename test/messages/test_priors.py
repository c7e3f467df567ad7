"""The conversion of another detector's messages to a position prior."""

from dataclasses import replace

import numpy as np
import pytest

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.messages.detections import make_detection_message
from flow_recognition.messages.priors import read_prior
from flow_recognition.messages.publishing.bag_sink import make_bag_message
from flow_recognition.messages.timestamps import make_header_message

HEADER = make_header_message(make_bag_message, 0, "camera")
LEFT_BOX = Box(10.0, 50.0, 20.0, 40.0)
RIGHT_BOX = Box(90.0, 50.0, 20.0, 40.0)


def make_detection(box, score, detection_id="", class_id="person"):
    return make_detection_message(make_bag_message, HEADER, box, [(class_id, score)], detection_id)


def make_array(*detections):
    return make_bag_message("vision_msgs/msg/Detection2DArray", header=HEADER, detections=list(detections))


def test_prior_without_detections_is_none():
    assert read_prior(make_array()) is None


def test_prior_without_ids_is_highest_scoring_box():
    assert read_prior(make_array(make_detection(LEFT_BOX, 0.5), make_detection(RIGHT_BOX, 0.9))) == RIGHT_BOX


def test_prior_with_ids_has_boxes_in_descending_score_order():
    message = make_array(make_detection(LEFT_BOX, 0.5, "3"), make_detection(RIGHT_BOX, 0.9, "8"))
    assert list(read_prior(message).items()) == [("8", RIGHT_BOX), ("3", LEFT_BOX)]


def test_prior_with_repeated_id_has_highest_scoring_box():
    message = make_array(make_detection(LEFT_BOX, 0.5, "0"), make_detection(RIGHT_BOX, 0.9, "0"))
    assert read_prior(message) == {"0": RIGHT_BOX}


def test_prior_class_excludes_other_classes():
    message = make_array(make_detection(LEFT_BOX, 0.5, "3"), make_detection(RIGHT_BOX, 0.9, "8", "chair"))
    assert read_prior(message, "person") == {"3": LEFT_BOX}
    assert read_prior(message, "dog") is None


@pytest.mark.parametrize("detection_id", ["", "3"])
@pytest.mark.parametrize("change", [{"x": np.nan}, {"y": 1e30}, {"width": 0}, {"height": 0.4}, {"height": np.inf}])
def test_prior_box_out_of_range_raises_input_error(change, detection_id):
    message = make_array(make_detection(replace(LEFT_BOX, **change), 0.9, detection_id))
    with pytest.raises(InputError, match="is out of range"):
        read_prior(message)
