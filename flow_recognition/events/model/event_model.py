"""The event model: everything that training produces and the tracker needs."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import IndexArray
from flow_recognition.events.model.brightness_parameters import BrightnessParameters
from flow_recognition.events.model.classifier import Classifier
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.model.probability_calibration import ProbabilityCalibration
from flow_recognition.events.model.start_calibration import StartCalibration
from flow_recognition.settings import FlowSettings

MAX_VARIANT_COUNT = 16
"""The maximum number of motion models of one label in a model file."""

DEFAULT_SCALE_RANGE = 0.4, 2.2

_MIN_GATE_HEIGHT_WINDOWS = 1.15
"""A gate is a little taller than the window, because motion just above or below it belongs to the same target."""


@dataclass(frozen=True)
class EventModel:
    """A trained set of motion events."""

    motions: tuple[MotionModel, ...]
    """One or more motion models for every label: its variants, such as a frontal and a side view."""
    aspect: float
    """The width of every window divided by its height."""
    succession: float
    """The probability that another event begins at the same position as soon as one ends."""
    flow: FlowSettings
    """The flow settings of the training data."""
    classifier: Classifier | None
    """None for the paper's brightness likelihood."""
    calibration: ProbabilityCalibration = field(default_factory=ProbabilityCalibration)
    max_hold_s: float = 0.0
    """The longest pause within a one-shot event, in seconds. With 0, the phase never dwells."""
    scale_range: tuple[float, float] = DEFAULT_SCALE_RANGE
    """The smallest and the largest scale that is searched, relative to a motion model's extent."""
    brightness: BrightnessParameters = field(default_factory=BrightnessParameters)
    """Used only without a classifier."""
    start_calibration: StartCalibration = field(default_factory=StartCalibration)
    """Used only with a classifier."""

    @property
    def labels(self) -> list[str]:
        """The distinct labels, in the order of their first motion models."""
        return list(dict.fromkeys(motion.label for motion in self.motions))

    @cached_property
    def label_indices(self) -> IndexArray:
        """The index in `labels` of every motion model's label, with shape (motions,)."""
        indices_by_label = {label: index for index, label in enumerate(self.labels)}
        return np.array([indices_by_label[motion.label] for motion in self.motions], np.int64)

    def get_variants(self, label: str) -> list[MotionModel]:
        """Return the motion models of ``label``."""
        return [motion for motion in self.motions if motion.label == label]

    @property
    def cyclic(self) -> NDArray[np.bool_]:
        """Whether every motion model is cyclic, with shape (motions,)."""
        return np.array([motion.cyclic for motion in self.motions])

    @cached_property
    def cyclic_labels(self) -> frozenset[str]:
        """The labels of the cyclic motion models."""
        return frozenset(motion.label for motion in self.motions if motion.cyclic)

    @cached_property
    def is_elastic(self) -> NDArray[np.bool_]:
        """Whether every motion model is elastic, with shape (motions,)."""
        return np.array([motion.is_elastic for motion in self.motions])

    @property
    def box_sizes(self) -> NDArray[np.float32]:
        """The width and height of the reported boxes, with shape (motions, 2), in extents."""
        return np.array([motion.box for motion in self.motions], np.float32)

    @cached_property
    def gate_sizes(self) -> NDArray[np.float32]:
        """The width and height of the boxes used for gating, with shape (motions, 2), in extents."""
        min_height = _MIN_GATE_HEIGHT_WINDOWS / math.sqrt(self.aspect)
        return np.maximum(self.box_sizes, np.array([0, min_height], np.float32))

    @property
    def has_encoder(self) -> bool:
        """Whether the classifier has a motion encoder, which reads the appearance change as well as the flow."""
        return self.classifier is not None and self.classifier.encoder is not None

    @property
    def is_steered(self) -> bool:
        """Whether the classifier has a regressor, which moves windows onto their subjects."""
        return self.classifier is not None and self.classifier.regressor is not None

    @property
    def likelihood(self) -> str:
        """The name of the measurement model: ``flow`` or ``brightness``."""
        return "flow" if self.classifier else "brightness"
