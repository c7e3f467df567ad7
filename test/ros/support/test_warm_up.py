"""The warm-up compiles every kernel. Each test needs a new process, because other tests compile kernels too."""

import subprocess
import sys

import pytest

LIST_COMPILED_KERNELS = """
import gc, sys
from numba.core.dispatcher import Dispatcher

def list_compiled_kernels():
    kernels = [instance for instance in gc.get_objects() if isinstance(instance, Dispatcher)]
    return {(kernel.py_func, signature) for kernel in kernels for signature in kernel.signatures}
"""

RUN_TRACKER = """
from dataclasses import replace
from itertools import islice
from flow_recognition import Box, EventTracker, FlowEstimator, TrackerSettings, load_model, open_source
from flow_recognition.messages.flow import make_flow_message, read_flow
from flow_recognition.ros.nodes.tracker_node import compile_kernels
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.views.event_overlay import draw_estimate
from std_msgs.msg import Header

model_path, clip_path, likelihood = sys.argv[1:]
model = load_model(model_path)
if likelihood == "brightness":
    model = replace(model, classifier=None)
compile_kernels(model)
warm_kernels = list_compiled_kernels()
estimator = FlowEstimator(model.flow, silhouettes=False)
tracker = EventTracker(model, TrackerSettings(samples=2000))
for frame in islice(open_source(clip_path), 110):
    message = make_flow_message(make_ros_message, Header(), estimator.update(frame), model.flow)
    field, _ = read_flow(message, None, frame.time)
    estimate = tracker.update(field, frame, Box(100, 100, 50, 90) if frame.time > 4 else None)
    draw_estimate(frame.image, estimate, estimate.events)
tracker.finish()
assert warm_kernels
assert list_compiled_kernels() == warm_kernels, list_compiled_kernels() - warm_kernels
"""

RUN_RECOGNIZER = """
from flow_recognition import load_object_model, recognize
from flow_recognition.ros.nodes.recognizer_node import create_warm_recognizer

model_path, clip_path = sys.argv[1:]
recognizer = create_warm_recognizer(load_object_model(model_path))
warm_kernels = list_compiled_kernels()
assert recognize(recognizer, clip_path).label
assert list_compiled_kernels() == warm_kernels, list_compiled_kernels() - warm_kernels
"""


def assert_script_succeeds(script, *arguments):
    command = [sys.executable, "-c", LIST_COMPILED_KERNELS + script, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_recognizer_compiles_nothing_after_warm_up(cutouts):
    assert_script_succeeds(RUN_RECOGNIZER, cutouts.model, cutouts.clip)


@pytest.mark.parametrize("likelihood", ["flow", "brightness"])
def test_tracker_compiles_nothing_after_warm_up(demo_model, demo_clips, likelihood):
    assert_script_succeeds(RUN_TRACKER, demo_model, demo_clips.test_clip, likelihood)
