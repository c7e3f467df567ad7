"""Conversion of events, tracks, objects and posteriors to and from `vision_msgs`."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.box import Box
from flow_recognition.events.tracking.results import Event, EventAbort, EventStart, Track
from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.geometry import make_pose_message
from flow_recognition.messages.timestamps import StampConverter, make_header_message

if TYPE_CHECKING:  # tracker_node does not need the object recognizer.
    from flow_recognition.objects.tracking.recognizer import Belief
NULL_LABEL = "none"
"""The class ID of the null hypothesis."""
PERSON_PREFIX = "person:"
"""The prefix of the class ID that names a detection's person. It is the last result, and has a score of 0."""

_POSE_COVARIANCE_SIZE = 6 * 6

_MIN_HYPOTHESIS_PROBABILITY = 0.01


def make_event_message(
    factory: MessageFactory, to_stamp_ns: Callable[[float], int], frame_id: str, event: Event | EventStart | EventAbort
) -> Message:
    """Return a `Detection2DArray` whose only detection is stamped with the event's start.

    The array is stamped with the end of an `Event`, and otherwise with the time of the announcement or the abort.
    `to_stamp_ns` converts stream time in seconds to a ROS timestamp in nanoseconds.
    """
    array_time_s = event.end if isinstance(event, Event) else event.time
    array_header = make_header_message(factory, to_stamp_ns(array_time_s), frame_id)
    start_header = make_header_message(factory, to_stamp_ns(event.start), frame_id)
    hypotheses = [(event.label, event.probability), *_list_person_hypotheses(event.person)]
    detection = make_detection_message(factory, start_header, event.box, hypotheses, str(event.track))
    return factory("vision_msgs/msg/Detection2DArray", header=array_header, detections=[detection])


def read_events(message: Message, stamp_converter: StampConverter) -> list[Event]:
    """Return the events of a message from `make_event_message`."""
    events = []
    for detection in message.detections:
        hypothesis = detection.results[0].hypothesis
        event = Event(
            label=hypothesis.class_id,
            start=stamp_converter.to_seconds(detection.header.stamp),
            end=stamp_converter.to_seconds(message.header.stamp),
            box=read_box(detection),
            probability=hypothesis.score,
            track=int(detection.id),
            person=read_person(detection),
        )
        events.append(event)
    return events


def read_person(detection: Message) -> str | None:
    """Return the id of the person of an event's or a track's `Detection2D`, or None if it has none."""
    class_id: str = detection.results[-1].hypothesis.class_id
    has_person = len(detection.results) > 1 and class_id.startswith(PERSON_PREFIX)
    return class_id.removeprefix(PERSON_PREFIX) if has_person else None


def make_tracks_message(factory: MessageFactory, header: Message, tracks: Iterable[Track]) -> Message:
    """Return a `Detection2DArray` with one detection per track, whose results are that track's posterior."""
    detections = [
        make_detection_message(factory, header, track.box, _rank_event_hypotheses(track), str(track.id))
        for track in tracks
    ]
    return factory("vision_msgs/msg/Detection2DArray", header=header, detections=detections)


def make_posterior_message(
    factory: MessageFactory,
    header: Message,
    labels: Sequence[str],
    probabilities: Iterable[float],
    null_probability: float,
) -> Message:
    """Return a `Classification` with `labels` in their given order, followed by the null hypothesis."""
    hypotheses = [*zip(labels, probabilities, strict=True), (NULL_LABEL, null_probability)]
    results = [_make_hypothesis_message(factory, label, probability) for label, probability in hypotheses]
    return factory("vision_msgs/msg/Classification", header=header, results=results)


def read_posterior(message: Message) -> NDArray[np.float64]:
    """Return the probability of each label of a `Classification`. The null hypothesis has 1 minus their sum."""
    return np.array([hypothesis.score for hypothesis in message.results[:-1]])


def make_detection_message(
    factory: MessageFactory, header: Message, box: Box, hypotheses: Iterable[tuple[str, float]], track_id: str
) -> Message:
    """Return a `Detection2D`. Each of `hypotheses` is a label and its probability."""
    position = factory("vision_msgs/msg/Point2D", x=float(box.x), y=float(box.y))
    centre = factory("vision_msgs/msg/Pose2D", position=position, theta=0.0)
    bbox = factory("vision_msgs/msg/BoundingBox2D", center=centre, size_x=float(box.width), size_y=float(box.height))
    covariance = np.zeros(_POSE_COVARIANCE_SIZE)
    identity_pose = factory(
        "geometry_msgs/msg/PoseWithCovariance", pose=make_pose_message(factory), covariance=covariance
    )
    results = []
    for label, probability in hypotheses:
        hypothesis = _make_hypothesis_message(factory, label, probability)
        results.append(factory("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=hypothesis, pose=identity_pose))
    return factory("vision_msgs/msg/Detection2D", header=header, results=results, bbox=bbox, id=track_id)


def _make_hypothesis_message(factory: MessageFactory, label: str, probability: float) -> Message:
    """Return an `ObjectHypothesis`."""
    return factory("vision_msgs/msg/ObjectHypothesis", class_id=label, score=float(probability))


def _rank_event_hypotheses(track: Track) -> list[tuple[str, float]]:
    """Return the track's labels and probabilities, most probable first, then the null hypothesis and the person."""
    posterior = track.posterior
    hypotheses = list(zip(posterior.model.labels, posterior.probabilities.tolist(), strict=True))
    hypotheses.sort(key=lambda hypothesis: hypothesis[1], reverse=True)
    return [*hypotheses, (NULL_LABEL, posterior.none), *_list_person_hypotheses(track.person)]


def _list_person_hypotheses(person: str | None) -> list[tuple[str, float]]:
    """Return the hypothesis that names ``person``, if any. Its score of 0 changes no maximum and no sum of scores."""
    return [] if person is None else [(PERSON_PREFIX + person, 0.0)]


def read_box(detection: Message) -> Box:
    """Return the box of a `Detection2D`."""
    bbox = detection.bbox
    return Box(bbox.center.position.x, bbox.center.position.y, bbox.size_x, bbox.size_y)


def make_objects_message(factory: MessageFactory, header: Message, belief: "Belief") -> Message:
    """Return a `Detection2DArray` with one detection per tracked object that has a box."""
    detections = []
    for track_belief in belief.objects:
        if track_belief.box:
            hypotheses = _rank_object_hypotheses(track_belief)
            detection = make_detection_message(factory, header, track_belief.box, hypotheses, str(track_belief.track))
            detections.append(detection)
    return factory("vision_msgs/msg/Detection2DArray", header=header, detections=detections)


def _rank_object_hypotheses(belief: "Belief") -> list[tuple[str, float]]:
    """Return labels and probabilities: the decision, then the non-negligible alternatives, most probable first.

    The decision is the null label until the object is recognized.
    """
    labels = [*belief.names, NULL_LABEL]
    posterior = belief.posterior
    decided_label = belief.label or NULL_LABEL
    hypotheses = [(decided_label, belief.probability)]
    for index in np.argsort(-posterior, kind="stable").tolist():
        probability = float(posterior[index])
        if probability >= _MIN_HYPOTHESIS_PROBABILITY and labels[index] != decided_label:
            hypotheses.append((labels[index], probability))
    return hypotheses
