"""The default measurement density: a classifier's odds of an event against no event, from a window's recent flow."""

from typing import ClassVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.dynamics import AMPLITUDE_RANGE
from flow_recognition.events.filter.likelihood import ClassifiedWindows, WindowScores
from flow_recognition.events.filter.particles import AMPLITUDE, MODEL, PHASE, Samples
from flow_recognition.events.filter.spatial_hash import compute_windows, quantize_states
from flow_recognition.events.filter.steering import compute_presences, locate_subjects, steer_states
from flow_recognition.events.model.classifier import (
    BACKGROUND_CLASS,
    FIRST_EVENT_CLASS,
    Predictions,
    attenuate_events,
    compute_features,
)
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.frames.frame import Frame

# Samples in one bin of the spatial hash share one evaluation of the classifier.
_BINS_PER_EXTENT = 16
_BINS_PER_OCTAVE = 4

# Only the bins with the most samples are evaluated, which bounds the cost of a frame. The other samples get no weight.
_SAMPLES_PER_EVALUATION = 24
_EVALUATION_COUNT_RANGE = 24, 256
_ENCODER_EVALUATION_COUNT_RANGE = 24, 48
"""The encoder costs three times as much as the rest of a window."""
_STEERED_EVALUATION_COUNT_RANGE = 12, 24
"""Steering gathers the samples in a few bins."""
_NOT_EVALUATED = -1
_WINDOWS_PER_BATCH = 32
"""The patches of this many windows fit in the processor's cache."""

# Successive windows share most of their history, so their errors are correlated and a frame counts as less than one
# independent observation. The log odds are scaled accordingly.
_OBSERVATIONS_PER_EVENT = 14
_OBSERVATION_RATE_RANGE_HZ = 10, 18
_MAX_OBSERVATION_INTERVAL_S = 0.1

# Added to the two probabilities, which bounds the odds of a single frame.
_EVENT_PROBABILITY_FLOOR = 2e-3
_NULL_PROBABILITY_FLOOR = 0.07
_MIN_FOREGROUND_PROBABILITY = 1e-6

# The windows that a steered model accepts.
_MIN_STEERED_EXTENT_PX = 30
_MIN_CLEAR_APPEARANCE_RMS = 0.05
_MIN_APPEARANCE_FACTOR = 0.25
"""It is positive because a repeated frame has no appearance change."""

_EXACT_PHASE_WEIGHT = 2.0
"""The weight of the probability at a sample's phase. It exceeds 1 because adjacent classes share that probability."""
_NEAR_PHASE_WEIGHT = 0.2
"""The weight of the probability near a sample's phase, which tolerates a performer who hurries or pauses."""
_ANY_PHASE_WEIGHT = 0.4
"""The weight of the probability of the label at any phase or variant; see `_compute_label_memberships`."""
_NEAR_PHASE_RADIUS = 0.25
_MIN_NEAR_PHASE_RADIUS_CLASSES = 1.5

# The measured speed also depends on clothing and lighting, so it adjusts the amplitude but barely affects the label.
_LOG_AMPLITUDE_STD = 0.3
_AMPLITUDE_WEIGHT = 0.3


class FlowLikelihood:
    """The `Likelihood` of a model that has a classifier."""

    sample_range: ClassVar[tuple[int, int]] = 2000, 6000
    resampling_exponent: ClassVar[float] = 0.3
    includes_motion_map: ClassVar[bool] = True
    needs_frames: ClassVar[bool] = False
    max_targets: ClassVar[int | None] = None

    def __init__(self, model: EventModel, seed: int) -> None:
        """Create the likelihood of ``model``. It is deterministic, so ``seed`` is not used."""
        if model.classifier is None:
            raise ValueError("the flow likelihood needs a model with a classifier")
        self._classifier = model.classifier
        self._aspect = model.aspect
        self._cyclic = model.cyclic
        self._is_steered = model.is_steered
        self._min_extent_heights = model.scale_range[0] * min(motion.extent for motion in model.motions)
        self._label_memberships = _compute_label_memberships(model, self._classifier.class_offsets)
        self._evaluation_count_range = _EVALUATION_COUNT_RANGE
        if model.is_steered:
            self._evaluation_count_range = _STEERED_EVALUATION_COUNT_RANGE
        elif model.has_encoder:
            self._evaluation_count_range = _ENCODER_EVALUATION_COUNT_RANGE
        min_duration = min(motion.duration for motion in model.motions)
        self._observation_rate_hz = float(np.clip(_OBSERVATIONS_PER_EVENT / min_duration, *_OBSERVATION_RATE_RANGE_HZ))

    def observe(self, context: MotionContext, frame: Frame | None) -> None:
        """Set the current frame. Only its flow is used."""
        self._context = context

    def score_candidate_windows(
        self, state: Float32Array, motion_indices: IndexArray, phases: Float32Array
    ) -> WindowScores:
        """Classify the candidate windows; see `Likelihood.score_candidate_windows`."""
        bin_indices, bin_states = quantize_states(state, _BINS_PER_EXTENT, _BINS_PER_OCTAVE, by_motion=False)
        classified = self._classify_windows(bin_states)
        probabilities = classified.predictions.class_probabilities

        class_offsets = self._classifier.class_offsets
        class_counts = np.diff(class_offsets)
        classes = class_offsets[motion_indices] + (phases * class_counts[motion_indices]).astype(np.int64)
        null_probabilities = probabilities[:, :FIRST_EVENT_CLASS].sum(axis=1, keepdims=True)
        odds = _compute_odds(_EXACT_PHASE_WEIGHT * probabilities[:, classes], null_probabilities)

        subject_state = None
        foreground_probabilities = 1 - probabilities[:, BACKGROUND_CLASS]
        if self._is_steered:
            regressions = classified.predictions.regressions
            subject_state = locate_subjects(bin_states, regressions).take(bin_indices, axis=1)
            foreground_probabilities = compute_presences(regressions)
        foreground_probabilities = np.maximum(foreground_probabilities[bin_indices], _MIN_FOREGROUND_PROBABILITY)
        return WindowScores(odds[bin_indices], foreground_probabilities, classified, subject_state)

    def compute_log_ratio(
        self, samples: Samples, cache: ClassifiedWindows | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """Return the tempered log odds and the fit of every sample; see `Likelihood.compute_log_ratio`."""
        rows, classified = self._classify_samples(samples, cache)
        probabilities, log_speeds, _ = classified.predictions
        exact_probabilities, near_probabilities, expected_log_speeds = _interpolate_classes(
            samples.state,
            rows,
            probabilities,
            self._classifier.class_log_speeds,
            self._classifier.class_offsets,
            self._cyclic,
        )
        event_probabilities = _EXACT_PHASE_WEIGHT * exact_probabilities + _NEAR_PHASE_WEIGHT * near_probabilities
        if self._label_memberships.any():
            label_probabilities = (probabilities @ self._label_memberships)[rows, samples.motion_indices]
            event_probabilities += _ANY_PHASE_WEIGHT * label_probabilities
            near_probabilities = np.maximum(near_probabilities, (near_probabilities + label_probabilities) / 2)
        null_probabilities = probabilities[:, :FIRST_EVENT_CLASS].sum(axis=1)[rows]
        odds = _compute_odds(event_probabilities, null_probabilities)

        measured_log_amplitudes = log_speeds[rows] - expected_log_speeds
        self._last_measurement = rows, classified, measured_log_amplitudes

        log_ratio_per_observation = np.log(odds)
        if not self._is_steered:
            # A bounded (Cauchy-shaped) score of the amplitude: 0.5 if it predicts the speed exactly, -1.5 at worst.
            residuals = (measured_log_amplitudes - np.log(samples.state[AMPLITUDE])) / np.float32(_LOG_AMPLITUDE_STD)
            log_ratio_per_observation += _AMPLITUDE_WEIGHT * (2 / (1 + residuals**2) - 1.5)
        observations = self._observation_rate_hz * min(self._context.field.interval, _MAX_OBSERVATION_INTERVAL_S)
        log_ratios = log_ratio_per_observation * np.float32(observations)
        return np.where(rows == _NOT_EVALUATED, np.float32(-np.inf), log_ratios), near_probabilities

    def steer_samples(self, samples: Samples, survivor_count: int) -> None:
        """Apply the regressor; see `Likelihood.steer_samples`.

        The amplitude is then measured rather than inferred, because parallax adds to the speed of any subject.
        """
        rows, classified, log_amplitudes = self._last_measurement
        regressions = classified.predictions.regressions
        subject_state = locate_subjects(classified.state, regressions)
        interval = self._context.field.interval
        steer_states(samples.state, rows, subject_state, compute_presences(regressions), survivor_count, interval)
        samples.state[AMPLITUDE] = np.exp(log_amplitudes).clip(*AMPLITUDE_RANGE)

    def _classify_samples(
        self, samples: Samples, cache: ClassifiedWindows | None
    ) -> tuple[IndexArray, ClassifiedWindows]:
        """Classify the bins with the most samples, except those that are in ``cache``.

        Returns:
            Every sample's index in the windows, or `_NOT_EVALUATED`; and the cached windows followed by the new ones.
        """
        # The cached windows come first, so they keep their indices.
        cached_count = cache.state.shape[1] if cache else 0
        state = np.concatenate([cache.state, samples.state], axis=1) if cache else samples.state
        bin_indices, bin_states = quantize_states(state, _BINS_PER_EXTENT, _BINS_PER_OCTAVE, by_motion=False)

        new_bin_counts = np.bincount(bin_indices)[cached_count:]
        max_evaluations = np.clip(len(samples) // _SAMPLES_PER_EVALUATION, *self._evaluation_count_range)
        selected_bins = cached_count + np.argsort(-new_bin_counts, kind="stable")[:max_evaluations]

        row_by_bin = np.full(bin_states.shape[1], _NOT_EVALUATED)
        row_by_bin[:cached_count] = np.arange(cached_count)
        row_by_bin[selected_bins] = cached_count + np.arange(len(selected_bins))
        rows = row_by_bin[bin_indices[cached_count:]]
        if cache and not len(selected_bins):
            return rows, cache

        added = self._classify_windows(bin_states.take(selected_bins, axis=1))
        if not cache:
            return rows, added
        predictions = _concatenate_predictions([cache.predictions, added.predictions])
        return rows, ClassifiedWindows(np.concatenate([cache.state, added.state], axis=1), predictions)

    def _classify_windows(self, state: Float32Array) -> ClassifiedWindows:
        """Run the classifier on the window of every state."""
        windows = compute_windows(state, self._aspect)
        feature_batches = []
        attenuation_batches = []
        for start in range(0, len(windows), _WINDOWS_PER_BATCH):
            batch = windows[start : start + _WINDOWS_PER_BATCH]
            patches = self._context.pool_patches(batch, with_appearance=self._classifier.encoder is not None)
            feature_batches.append(compute_features(patches, self._classifier.projection, self._classifier.encoder))
            if self._is_steered:
                attenuation_batches.append(self._compute_attenuation_factors(batch, patches.appearance))
        predictions = self._classifier.classify_features(np.concatenate(feature_batches))
        if self._is_steered:
            attenuate_events(predictions.class_probabilities, np.concatenate(attenuation_batches))
        return ClassifiedWindows(state, predictions)

    def _compute_attenuation_factors(self, windows: Float32Array, appearance: Float32Array) -> Float32Array:
        """Return a factor that is low for windows outside the training range: tiny ones, and those with faint edges.

        Steering can shrink a window below the searched scales, and the encoder takes faint edges for missing ones.
        """
        extents = np.sqrt(np.abs(windows[:, 2] * windows[:, 3]))
        min_extent_px = max(_MIN_STEERED_EXTENT_PX, self._min_extent_heights * self._context.field.size[1])
        factors = (extents >= min_extent_px).astype(np.float32)
        if self._context.has_appearance:
            values = appearance.reshape(len(windows), -1)
            rms_values = np.sqrt(np.einsum("wv,wv->w", values, values) / values.shape[1])
            factors *= np.clip(rms_values / _MIN_CLEAR_APPEARANCE_RMS, _MIN_APPEARANCE_FACTOR, 1)
        return factors


def _compute_label_memberships(model: EventModel, class_offsets: IndexArray) -> Float32Array:
    """Return shape (classes, motions): 1 where the class belongs to the motion's label, if any phase counts for it.

    That is so for an elastic event and, with an encoder, for a cycle on the spot, whose order varies between people.
    """
    class_labels = np.repeat(model.label_indices, np.diff(class_offsets))
    is_stationary = np.array([not any(motion.velocity) for motion in model.motions])
    counts_any_phase = model.is_elastic | (model.cyclic & is_stationary & model.has_encoder)
    memberships = (class_labels[:, None] == model.label_indices) & counts_any_phase
    return np.pad(memberships, ((FIRST_EVENT_CLASS, 0), (0, 0))).astype(np.float32)


def _concatenate_predictions(batches: list[Predictions]) -> Predictions:
    return Predictions(*map(np.concatenate, zip(*batches, strict=True)))


def _compute_odds(event_probabilities: Float32Array, null_probabilities: Float32Array) -> Float32Array:
    """Return the bounded odds of an event against no event."""
    odds = (event_probabilities + _EVENT_PROBABILITY_FLOOR) / (null_probabilities + _NULL_PROBABILITY_FLOOR)
    return np.asarray(odds, np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _interpolate_classes(
    state: Float32Array,
    rows: IndexArray,
    class_probabilities: Float32Array,
    class_log_speeds: Float32Array,
    class_offsets: IndexArray,
    cyclic: NDArray[np.bool_],
) -> Float32Array:
    """Interpolate the classes of every sample's event at its phase.

    Args:
        state: Shape (STATE_DIM, samples).
        rows: Every sample's row in ``class_probabilities``.
        class_probabilities: Shape (windows, classes).
        class_log_speeds: As in `Classifier`.
        class_offsets: As in `Classifier`.
        cyclic: Shape (motions,).

    Returns:
        Shape (3, samples): the probability at the phase, the probability near it, and the expected log speed.
    """
    result = np.zeros((3, len(rows)), np.float32)
    for index, row in enumerate(rows):
        motion_index = int(state[MODEL, index])
        first_class = class_offsets[motion_index]
        class_count = class_offsets[motion_index + 1] - first_class
        position = state[PHASE, index] * class_count - 0.5
        radius = max(_NEAR_PHASE_RADIUS * class_count, _MIN_NEAR_PHASE_RADIUS_CLASSES)
        if not cyclic[motion_index]:
            position = min(max(position, 0), class_count - 1)
        exact_probability = 0.0
        near_probability = 0.0
        log_speed = 0.0
        for phase_class in range(class_count):
            distance = abs(position - phase_class)
            distance = min(distance, class_count - distance) if cyclic[motion_index] else distance
            probability = class_probabilities[row, first_class + phase_class]
            exact_probability += max(1 - distance, 0) * probability
            near_probability += min(max(radius + 0.5 - distance, 0), 1) * probability
            log_speed += max(1 - distance, 0) * class_log_speeds[first_class + phase_class]
        result[0, index] = exact_probability
        result[1, index] = near_probability
        result[2, index] = log_speed
    return result
