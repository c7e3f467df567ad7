"""Plays a clip through the nodes, running as subprocesses, and collects their results.

Call these functions from the main thread. They raise `InputError` if a node fails or a frame is lost, and always stop
their subprocesses.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
from vision_msgs.msg import Classification, Detection2DArray

from flow_recognition.events.model.serialization import load_model
from flow_recognition.events.tracking.results import Event
from flow_recognition.messages.detections import read_events, read_posterior
from flow_recognition.messages.timestamps import StampConverter
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.tracking.pipeline import Answer, decide_answer
from flow_recognition.objects.tracking.recognizer import Belief
from flow_recognition.ros.node_launcher import NODE_TIMEOUT_S, open_node_launcher

_REPLAY_INPUT_TIMEOUT_S = NODE_TIMEOUT_S
"""A loaded machine may stall for longer than ``max_gap``, which must not be mistaken for the end of the clip."""


def detect_through_nodes(model_file: Path, clip_path: Path, on_event: Callable[[Event], None]) -> None:
    """Call ``on_event`` for each event that `detect` would report, with times relative to the start of the clip."""
    model = load_model(model_file)
    stamp_converter = StampConverter()
    image_subscriber_count = 2 if model.likelihood == "brightness" else 1  # That likelihood needs the images too.

    def report_events(messages: deque[Detection2DArray]) -> None:
        while messages:
            for event in read_events(messages.popleft(), stamp_converter):
                on_event(event)

    with open_node_launcher() as launcher:
        event_messages = launcher.collect_messages(Detection2DArray, "events")
        launcher.start_node("flow_node", **asdict(model.flow))
        tracker_process = launcher.start_node("tracker_node", model=str(model_file), silence=_REPLAY_INPUT_TIMEOUT_S)
        for posterior in launcher.play_clip(clip_path, "events/posterior", image_subscriber_count):
            # The first posterior sets the time origin, so it must be converted before any event.
            stamp_converter.to_seconds(posterior.header.stamp)
            report_events(event_messages)

        tracker_process.process.terminate()  # On shutdown, the node flushes the events that wait for later frames.
        launcher.wait_until(tracker_process.has_exited, "the last events")
        launcher.process_pending_messages()
        report_events(event_messages)


def recognize_through_nodes(model_file: Path, clip_path: Path, optics: Optics) -> Answer:
    """Return the answer that `recognize` would give. Playback stops as soon as the answer is decided."""
    model = load_object_model(model_file)
    optics_parameters = {name: value for name, value in asdict(optics).items() if value}
    with open_node_launcher() as launcher:
        launcher.start_node("flow_node", **asdict(model.flow))
        launcher.start_node(
            "recognizer_node", model=str(model_file), silence=_REPLAY_INPUT_TIMEOUT_S, **optics_parameters
        )
        posteriors = launcher.play_clip(clip_path, "objects/posterior")
        return decide_answer(_reconstruct_beliefs(model, posteriors))


def _reconstruct_beliefs(model: ObjectModel, posteriors: Iterable[Classification]) -> Iterator[Belief]:
    """Yield a belief, without its detection, for each posterior message.

    A stream starts with the prior, and only evidence changes the posterior. The number of evidence frames is therefore
    the number of changes since the posterior last equalled the prior.

    The ``objects`` topic cannot replace this: it omits improbable hypotheses and the number of evidence frames, and
    `decide_answer` needs both.
    """
    stamp_converter = StampConverter()
    evidence_frame_count = 0
    prior = np.empty(0)
    previous_probabilities = np.empty(0)
    for posterior in posteriors:
        probabilities = read_posterior(posterior)
        if not prior.size or np.array_equal(probabilities, prior):
            prior = probabilities
            evidence_frame_count = 0
        elif not np.array_equal(probabilities, previous_probabilities):
            evidence_frame_count += 1
        previous_probabilities = probabilities

        unknown_probability = max(1 - probabilities.sum(), 0)
        full_posterior = np.append(probabilities, unknown_probability)
        time_s = stamp_converter.to_seconds(posterior.header.stamp)
        yield Belief.from_posterior(model, time_s, full_posterior, evidence_frame_count, None)
