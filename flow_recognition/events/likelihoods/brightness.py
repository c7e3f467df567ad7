"""The paper's measurement density, from the brightness constancy residual of a state's flow (Black 1999, section 4)."""

from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.likelihood import ClassifiedWindows, WindowScores
from flow_recognition.events.filter.particles import MIN_DIVISOR, Samples
from flow_recognition.events.filter.position_likelihood import compute_motion_map_log_likelihood
from flow_recognition.events.filter.spatial_hash import quantize_states
from flow_recognition.events.likelihoods.brightness_kernel import (
    WINDOW_FRAMES,
    DerivativeWindow,
    MotionArrays,
    ResidualBatch,
    build_residual_kernel,
    sort_by_bin,
)
from flow_recognition.events.likelihoods.pixel_samples import PixelSamples
from flow_recognition.events.likelihoods.pyramid import Derivatives, DerivativeStream
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.frames.frame import Frame

RESIDUAL_STD_GREY = 2.5
"""The paper's sigma, for which it gives no value. This one tracks the phase of a walk, and no single frame decides."""
SPATIAL_HASH_RESOLUTION = 16, 6
"""The bins per extent, and the bins per octave of scale."""

_MIN_EXPLAINED_FRACTION = 0.15
"""The fraction of zero flow's squared residual that a sample must explain to be as likely as no event. Among thousands
of samples some always fit noise or flicker slightly, and where no pixel is valid all are outliers alike."""
_GATHER_COST_SAMPLES = 32
"""The gather for one bin takes as long as the residuals of this many samples."""
_ERROR_EPSILON = np.float32(1e-6)


class BrightnessLikelihood:
    """The `Likelihood` of a model without a classifier.

    Attributes:
        window: The derivatives of the latest frames.
        pixel_samples: The random pixels of the latest frame, from `PixelSamples.draw_pixels`.
    """

    sample_range: ClassVar[tuple[int, int]] = 35_000, 35_000
    resampling_exponent: ClassVar[float] = 1.0
    includes_motion_map: ClassVar[bool] = False
    needs_frames: ClassVar[bool] = True
    max_targets: ClassVar[int | None] = 1

    window: DerivativeWindow
    pixel_samples: Float32Array

    def __init__(self, model: EventModel, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 1])  # Independent of the filter's generator, which has the same seed.
        self._pixel_sampler = PixelSamples(model.motions)
        self._kernel = build_residual_kernel(len(model.motions[0].basis))
        self._executor = ThreadPoolExecutor(1)
        self._derivative_stream = DerivativeStream(model.brightness.gain_control)
        self._has_window = False
        self._motions = MotionArrays(
            trajectories=np.array([motion.trajectory for motion in model.motions], np.float32),
            durations=np.array([motion.duration for motion in model.motions], np.float32),
            cyclic=model.cyclic,
            velocities=np.array([motion.velocity for motion in model.motions], np.float32),
            width_per_extent=model.aspect**0.5,
        )

    def observe(self, context: MotionContext, frame: Frame | None) -> None:
        """Add the derivatives of ``frame`` to the temporal window, and draw new random pixels.

        Raises:
            InputError: ``frame`` is None.
        """
        interval = context.field.interval
        derivatives = self._derivative_stream.update(frame, interval)
        if self._has_window and interval:
            self.window = _advance_window(self.window, derivatives.values, interval)
        else:
            self.window = _build_empty_window(derivatives)
        self._context = context
        self._has_window = True
        self.pixel_samples = self._pixel_sampler.draw_pixels(self._rng)

    def score_candidate_windows(
        self, state: Float32Array, motion_indices: IndexArray, phases: Float32Array
    ) -> WindowScores:
        """Return uniform odds, because the paper's births follow the additional evidence alone."""
        return score_windows_by_motion_map(state, len(motion_indices), self._context)

    def compute_log_ratio(
        self, samples: Samples, cache: ClassifiedWindows | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """Return the log of the paper's density over one constant, and the explained fraction of the residual.

        The density is exp(-mean squared residual / (2 sigma^2)), so the samples' relative weights are the paper's. The
        constant is the likelihood of no event: the same density for zero flow, averaged over the samples' bins. That
        average is weighted by the motion map, because a static background is no evidence against a moving target.
        """
        bin_indices, bin_states = quantize_states(samples.state, *SPATIAL_HASH_RESOLUTION, by_motion=True)
        sample_errors, zero_flow_errors = self._compute_errors(samples.state, bin_indices, bin_states)
        error_scale = np.float32(0.5 / RESIDUAL_STD_GREY**2)

        bin_motion = _sample_motion_map(bin_states, self._context)
        bin_weights = np.bincount(bin_indices, samples.weights) * bin_motion + MIN_DIVISOR
        null_likelihoods = np.exp(-error_scale * (1 - _MIN_EXPLAINED_FRACTION) * zero_flow_errors)
        null_log_likelihood = np.log(np.average(null_likelihoods, weights=bin_weights))
        log_ratios = -error_scale * sample_errors - np.float32(null_log_likelihood)

        explained_fractions = 1 - sample_errors / (zero_flow_errors + _ERROR_EPSILON).take(bin_indices)
        return log_ratios, np.maximum(explained_fractions, 0)

    def steer_samples(self, samples: Samples, survivor_count: int) -> None:
        """Leave the samples unchanged: steering needs a classifier's regressor."""

    def _compute_errors(
        self, state: Float32Array, bin_indices: IndexArray, bin_states: Float32Array
    ) -> tuple[Float32Array, Float32Array]:
        """Return the mean squared residual of every sample's flow, and of zero flow in every bin, using two threads."""
        bin_count = bin_states.shape[1]
        order, bin_starts = sort_by_bin(bin_indices, bin_count)
        sample_errors = np.empty(len(bin_indices), np.float32)
        zero_flow_errors = np.empty(bin_count, np.float32)
        batch = ResidualBatch(
            self.window,
            self._motions,
            self.pixel_samples,
            state,
            bin_states,
            order,
            bin_starts,
            sample_errors,
            zero_flow_errors,
        )

        cumulative_cost = bin_starts + _GATHER_COST_SAMPLES * np.arange(len(bin_starts))
        middle_bin = int(np.searchsorted(cumulative_cost, cumulative_cost[-1] / 2))
        second_half = self._executor.submit(self._kernel, batch, middle_bin, bin_count)
        self._kernel(batch, 0, middle_bin)
        # If the other core is busy, the worker thread may not have started.
        if second_half.cancel():
            self._kernel(batch, middle_bin, bin_count)
        else:
            second_half.result()
        return sample_errors, zero_flow_errors


def score_windows_by_motion_map(state: Float32Array, hypothesis_count: int, context: MotionContext) -> WindowScores:
    """Return uniform odds for the windows in ``state``, and the motion map as their foreground probability."""
    odds = np.ones((state.shape[1], hypothesis_count), np.float32)
    return WindowScores(odds, _sample_motion_map(state, context))


def _sample_motion_map(state: Float32Array, context: MotionContext) -> Float32Array:
    """Return the relative motion map at every state's position, from 0 to 1."""
    return np.exp(compute_motion_map_log_likelihood(state, context))


def _build_empty_window(derivatives: Derivatives) -> DerivativeWindow:
    """Return a window of zero derivatives that has the layout of ``derivatives``."""
    values, levels = derivatives
    ages = np.zeros(WINDOW_FRAMES, np.float32)
    intervals = np.zeros(WINDOW_FRAMES, np.float32)
    return DerivativeWindow((np.zeros_like(values),) * WINDOW_FRAMES, levels, ages, intervals)


def _advance_window(window: DerivativeWindow, values: Float32Array, interval: float) -> DerivativeWindow:
    """Return ``window`` advanced by ``interval`` seconds to a frame with the derivatives ``values``."""
    ages = np.array([0, *(window.ages[:-1] + interval)], np.float32)
    intervals = np.array([interval, *window.intervals[:-1]], np.float32)
    return DerivativeWindow((values, *window.values[:-1]), window.levels, ages, intervals)
