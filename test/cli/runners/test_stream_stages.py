"""The stage chain of `detect` and `recognize` on a live source that a signal stops."""

import os
import signal
from itertools import count

import pytest
from bags import read_bag_messages

from flow_recognition import Frame, ObjectRecognizer, Optics, load_model, load_object_model, open_source
from flow_recognition.cli.runners.event_runner import detect_in_source
from flow_recognition.cli.runners.object_runner import recognize_in_source
from flow_recognition.cli.runners.output_paths import OutputPaths
from flow_recognition.frames.source import FrameSource

OPTICS = Optics(30, 0.9)


class InterruptedCamera(FrameSource):
    """Yields a clip, sends `stop_signal` to this process, and then repeats the last image without end."""

    live = True

    def __init__(self, clip, stop_signal=signal.SIGINT):
        super().__init__("0")
        self.frames = list(open_source(clip))
        self._stop_signal = stop_signal

    def _read(self):
        yield from self.frames
        os.kill(os.getpid(), self._stop_signal)
        last_frame = self.frames[-1]
        for index in count(1):
            yield Frame(last_frame.image, last_frame.time + index / 25)


@pytest.fixture
def recognizer(object_model):
    return ObjectRecognizer(load_object_model(object_model))


def assert_outputs_are_complete(outputs, camera):
    assert len(list(open_source(outputs.overlay))) >= len(camera.frames)
    assert "</svg>" in outputs.plot.read_text()


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_detection_completes_outputs(demo_model, wave_clip, tmp_path, stop_signal):
    camera = InterruptedCamera(wave_clip, stop_signal)
    outputs = OutputPaths(tmp_path / "overlay.mp4", tmp_path / "plot.svg", tmp_path / "bag")
    original_handler = signal.getsignal(stop_signal)
    events = list(detect_in_source(load_model(demo_model), camera, outputs))
    assert [event.label for event in events] == ["wave"]
    assert_outputs_are_complete(outputs, camera)
    assert len(read_bag_messages(outputs.bag)["/events"]) == 1
    assert signal.getsignal(stop_signal) is original_handler


def test_recognition_without_outputs_stops_at_decision(recognizer, object_clips):
    camera = InterruptedCamera(object_clips["bottle"])
    (answer,) = recognize_in_source(recognizer, camera, OutputPaths(), OPTICS)
    assert answer.label == "bottle"
    assert answer.frames < len(camera.frames)


@pytest.mark.parametrize(("clip_name", "expected_label"), [("bottle", "bottle"), ("stool", None)])
def test_interrupted_recognition_completes_outputs(recognizer, object_clips, tmp_path, clip_name, expected_label):
    camera = InterruptedCamera(object_clips[clip_name])
    outputs = OutputPaths(tmp_path / "overlay.mp4", tmp_path / "plot.svg")
    (answer,) = recognize_in_source(recognizer, camera, outputs, OPTICS)
    assert answer.label == expected_label
    assert_outputs_are_complete(outputs, camera)
