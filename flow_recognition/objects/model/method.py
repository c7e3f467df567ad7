"""The interface between a recognition method and the sequential Bayes update."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.probability import compute_entropy
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.descriptors.components import ByteMask, compute_gyration_radius, is_large_enough
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.object_model import ObjectTemplate


@dataclass(frozen=True)
class ObjectView:
    """The measurement of one object in one frame.

    Attributes:
        descriptor: From the method's `compute_descriptor`.
        log_sizes: Shape (3,); see `Optics.compute_log_sizes`.
        is_hand_held: Whether an arm was removed from the object's mask.
        motion_view: The view of the motion outline, if this one was refined to a different outline.
    """

    descriptor: NDArray[np.uint8]
    log_sizes: NDArray[np.float32]
    is_hand_held: bool = False
    motion_view: "ObjectView | None" = None


@dataclass(frozen=True)
class FusionParams:
    """How the likelihoods of successive frames are fused.

    Attributes:
        observation_rate_hz: The rate of independent observations. A frame counts as at most one.
        time_constant_s: Of the exponential decay of evidence during motion. The errors of successive frames are
            correlated, so confidence must not grow without bound.
        convergence_entropy: The posterior has converged when its entropy is lower, in nats.
        min_label_probability: An object is labelled only if its probability is higher.
        min_observation_interval_s: A track's frames are skipped until this long after its last observation.
    """

    observation_rate_hz: float
    time_constant_s: float
    convergence_entropy: float
    min_label_probability: float
    min_observation_interval_s: float = 0.0

    def compute_weights(self, interval_s: float) -> tuple[float, float]:
        """Return the weights of the accumulated evidence and of a frame ``interval_s`` after the previous one."""
        decay = math.exp(-interval_s / self.time_constant_s)
        frame_weight = min(self.observation_rate_hz * interval_s, 1)
        return decay, frame_weight

    def has_converged(self, posterior: NDArray[np.float64]) -> bool:
        """Return whether the entropy (Arbel 2000, equation 3) of ``posterior``, unknown object included, is low."""
        return bool(compute_entropy(posterior) < self.convergence_entropy)


class LikelihoodModel(Protocol):
    """A recognition method: a descriptor of a view, and its likelihood for each object.

    Attributes:
        fusion_params: How the method's likelihoods are fused over time.
        descriptor_shape: The shape of one descriptor.
        removes_arms: Whether an arm that holds the object is removed from its mask.
        needs_frames: Whether the method reads `FlowField.frame`.
    """

    fusion_params: ClassVar[FusionParams]
    descriptor_shape: ClassVar[tuple[int, ...]]
    removes_arms: ClassVar[bool]
    needs_frames: ClassVar[bool]

    def __init__(self, templates: Sequence[ObjectTemplate]) -> None: ...

    @staticmethod
    def compute_descriptor(field: FlowField, outline: ByteMask) -> NDArray[np.uint8]:
        """Return the descriptor of the object whose mask, at two pixels a cell, is ``outline``."""

    @staticmethod
    def refine_view(
        view: ObjectView, field: FlowField, outline: ByteMask, optics: Optics, is_isolated: bool
    ) -> ObjectView | None:
        """Return ``view`` with the measurements that are too costly for every frame, or None if it shows no object.

        Args:
            view: From `measure_view`, for ``field``, ``outline`` and ``optics``.
            is_isolated: Whether ``outline`` is known to contain the object alone, as in a sweep.
        """
        return view

    def compute_log_likelihoods(
        self, view: ObjectView, previous_view: ObjectView | None, excluded_views: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """Return the log likelihood of ``view`` for each object, followed by that for an unknown object.

        Args:
            view: The measurement.
            previous_view: Of the same object, shortly before.
            excluded_views: A mask over the concatenated reference views, to leave out if the method can.
        """


def measure_view(
    field: FlowField, outline: ByteMask, method: type[LikelihoodModel], optics: Optics, is_hand_held: bool
) -> ObjectView | None:
    """Return the undistorted view within ``outline``, or None outside the range in which the calibration is valid."""
    pinhole_field, pinhole_outline = optics.undistort_object(field, outline)
    if not is_large_enough(pinhole_outline):
        return None
    radius_px = field.cell / 2 * compute_gyration_radius(pinhole_outline)
    log_sizes = optics.compute_log_sizes(radius_px, field.size[1])
    return ObjectView(method.compute_descriptor(pinhole_field, pinhole_outline), log_sizes, is_hand_held)
