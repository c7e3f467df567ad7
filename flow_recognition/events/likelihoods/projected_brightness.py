"""The brightness likelihood with a trained residual covariance and a trained null hypothesis, for stationary subjects.

The paper's density treats pixels as independent, and has only zero flow as the alternative to an event. That cannot
separate a word from other speech: every word moves the mouth, and the flows with the largest residuals, such as a
dropping jaw, are those that vary between two utterances of one word. This density whitens the residual, and compares it
with the residuals of the other flows that the training clips contain.
"""

from typing import ClassVar

import numpy as np

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.common.probability import compute_logistic
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.likelihood import ClassifiedWindows, WindowScores
from flow_recognition.events.filter.particles import Samples
from flow_recognition.events.filter.spatial_hash import quantize_states
from flow_recognition.events.likelihoods.brightness import score_windows_by_motion_map
from flow_recognition.events.likelihoods.pyramid import DerivativeStream
from flow_recognition.events.likelihoods.residual_density import ResidualDensity
from flow_recognition.events.likelihoods.residual_projection import solve_coefficients
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.frames.frame import Frame

_BINS_PER_EXTENT = 10
_BINS_PER_OCTAVE = 4
_OBSERVATION_RATE_HZ = 15
"""The number of independent observations per second. The residuals of successive frames are correlated."""


class ProjectedBrightnessLikelihood:
    """The `Likelihood` of a model that has a `ResidualModel`."""

    sample_range: ClassVar[tuple[int, int]] = 2000, 6000
    resampling_exponent: ClassVar[float] = 0.5
    includes_motion_map: ClassVar[bool] = False
    needs_frames: ClassVar[bool] = True
    max_targets: ClassVar[int | None] = 1

    def __init__(self, model: EventModel, seed: int) -> None:
        residual_model = model.brightness.residual_model
        if residual_model is None:
            raise ValueError("model.brightness.residual_model is None, expected a ResidualModel")
        self._aspect = model.aspect
        self._basis = residual_model.basis
        self._density = ResidualDensity(residual_model)
        self._derivative_stream = DerivativeStream(model.brightness.gain_control)

    def observe(self, context: MotionContext, frame: Frame | None) -> None:
        """Compute the derivatives between the previous frame and ``frame``.

        Raises:
            InputError: ``frame`` is None.
        """
        self._derivatives = self._derivative_stream.update(frame, context.field.interval)
        self._context = context

    def score_candidate_windows(
        self, state: Float32Array, motion_indices: IndexArray, phases: Float32Array
    ) -> WindowScores:
        """Return uniform odds, because the paper's births follow the additional evidence alone."""
        return score_windows_by_motion_map(state, len(motion_indices), self._context)

    def compute_log_ratio(
        self, samples: Samples, cache: ClassifiedWindows | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """Return the tempered log likelihood ratio, and the probability of the event in this frame at even odds."""
        interval = self._context.field.interval
        bin_indices, bin_states = quantize_states(samples.state, _BINS_PER_EXTENT, _BINS_PER_OCTAVE, by_motion=False)
        coefficients = solve_coefficients(self._derivatives, interval, bin_states, self._aspect, self._basis)
        log_ratios = self._density.compute_log_ratios(samples.state, bin_indices, coefficients)
        observation_count = np.float32(min(_OBSERVATION_RATE_HZ * interval, 1))
        return observation_count * log_ratios, compute_logistic(log_ratios)

    def steer_samples(self, samples: Samples, survivor_count: int) -> None:
        """Leave the samples unchanged: steering needs a classifier's regressor."""
