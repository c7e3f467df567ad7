"""Recognize motion events and objects from optical flow.

>>> from flow_recognition import detect, read_labels, train
>>> model = train(read_labels("labels.csv")).model
>>> for event in detect(model, "clip.mp4"):
...     print(event.label, event.start, event.end, event.probability)

Names are imported on first use, so that ``--help`` does not wait for OpenCV and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from flow_recognition.runtime.numba_cache import configure_numba_cache

if TYPE_CHECKING:
    from flow_recognition.common.box import Box
    from flow_recognition.common.error_cases import ErrorCase
    from flow_recognition.common.metrics import Evaluation, Score
    from flow_recognition.errors import InputError
    from flow_recognition.events.annotations.labels import Example, read_labels
    from flow_recognition.events.annotations.position_prior import read_prior
    from flow_recognition.events.evaluation.evaluate import evaluate
    from flow_recognition.events.model.event_model import EventModel
    from flow_recognition.events.model.serialization import load_model, save_model
    from flow_recognition.events.recording.recorder import record
    from flow_recognition.events.tracking.pipeline import detect, detect_each, watch
    from flow_recognition.events.tracking.results import Estimate, Event, EventAbort, EventStart, Track
    from flow_recognition.events.tracking.tracker import EventTracker
    from flow_recognition.events.training.trainer import train
    from flow_recognition.flow.estimator import FlowEstimator
    from flow_recognition.frames.frame import Frame
    from flow_recognition.frames.sources import open_source
    from flow_recognition.objects.geometry.optics import Optics
    from flow_recognition.objects.model.object_model import ObjectModel
    from flow_recognition.objects.model.serialization import load_object_model, save_object_model
    from flow_recognition.objects.recording.recorder import record_object
    from flow_recognition.objects.tracking.pipeline import Answer, TrackAnswer, observe, recognize, recognize_each
    from flow_recognition.objects.tracking.recognizer import Belief, ObjectRecognizer
    from flow_recognition.objects.training.confusion_analysis import review_objects
    from flow_recognition.objects.training.evaluate import evaluate_objects
    from flow_recognition.objects.training.trainer import add_objects, train_objects
    from flow_recognition.settings import (
        FlowSettings,
        RecordingSettings,
        SourceSettings,
        TrackerSettings,
        TrainingSettings,
        WorkSettings,
    )

__all__ = [
    "Answer",
    "Belief",
    "Box",
    "ErrorCase",
    "Estimate",
    "Evaluation",
    "Event",
    "EventAbort",
    "EventModel",
    "EventStart",
    "EventTracker",
    "Example",
    "FlowEstimator",
    "FlowSettings",
    "Frame",
    "InputError",
    "ObjectModel",
    "ObjectRecognizer",
    "Optics",
    "RecordingSettings",
    "Score",
    "SourceSettings",
    "Track",
    "TrackAnswer",
    "TrackerSettings",
    "TrainingSettings",
    "WorkSettings",
    "add_objects",
    "detect",
    "detect_each",
    "evaluate",
    "evaluate_objects",
    "load_model",
    "load_object_model",
    "observe",
    "open_source",
    "read_labels",
    "read_prior",
    "recognize",
    "recognize_each",
    "record",
    "record_object",
    "review_objects",
    "save_model",
    "save_object_model",
    "train",
    "train_objects",
    "watch",
]

_NAMES_BY_MODULE = {
    "common.box": ["Box"],
    "common.error_cases": ["ErrorCase"],
    "common.metrics": ["Evaluation", "Score"],
    "errors": ["InputError"],
    "events.annotations.labels": ["Example", "read_labels"],
    "events.annotations.position_prior": ["read_prior"],
    "events.evaluation.evaluate": ["evaluate"],
    "events.model.event_model": ["EventModel"],
    "events.model.serialization": ["load_model", "save_model"],
    "events.recording.recorder": ["record"],
    "events.tracking.pipeline": ["detect", "detect_each", "watch"],
    "events.tracking.results": ["Estimate", "Event", "EventAbort", "EventStart", "Track"],
    "events.tracking.tracker": ["EventTracker"],
    "events.training.trainer": ["train"],
    "flow.estimator": ["FlowEstimator"],
    "frames.frame": ["Frame"],
    "frames.sources": ["open_source"],
    "objects.geometry.optics": ["Optics"],
    "objects.model.object_model": ["ObjectModel"],
    "objects.model.serialization": ["load_object_model", "save_object_model"],
    "objects.recording.recorder": ["record_object"],
    "objects.tracking.pipeline": ["Answer", "TrackAnswer", "observe", "recognize", "recognize_each"],
    "objects.tracking.recognizer": ["Belief", "ObjectRecognizer"],
    "objects.training.confusion_analysis": ["review_objects"],
    "objects.training.evaluate": ["evaluate_objects"],
    "objects.training.trainer": ["add_objects", "train_objects"],
    "settings": [
        "FlowSettings",
        "RecordingSettings",
        "SourceSettings",
        "TrackerSettings",
        "TrainingSettings",
        "WorkSettings",
    ],
}
_MODULES_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:  # A type checker that sees a module's __getattr__ accepts every name.

    def __getattr__(name: str) -> object:
        if name not in _MODULES_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES_BY_NAME[name]}"), name)


configure_numba_cache()
