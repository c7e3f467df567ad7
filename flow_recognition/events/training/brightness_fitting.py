"""Fit the `ResidualModel` of the brightness likelihood to the images of the training clips."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans, vq

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.time_warping import compute_mean_trajectory
from flow_recognition.events.filter.particles import EXTENT, FACING, STATE_DIM, X, Y
from flow_recognition.events.likelihoods.pyramid import DerivativeStream
from flow_recognition.events.likelihoods.residual_projection import solve_coefficients
from flow_recognition.events.model.brightness_parameters import ResidualModel
from flow_recognition.events.training.folds import TrainingSegment, collect_instances, count_frames
from flow_recognition.frames.sources import open_source
from flow_recognition.runtime.executor import MIN_FRAMES_FOR_WORKERS, BatchExecutor
from flow_recognition.settings import SourceSettings

_BASIS_FLOW_COUNT = 16
"""The first three have the bulk of the energy, but the later ones distinguish similar events."""
_BASIS_SIDE = 16
_TRAJECTORY_KNOT_COUNT = 33

# Every instance is measured in its window and in jittered ones, because a sample's window never equals it.
_WINDOWS_PER_INSTANCE = 4
_JITTER_POSITION_STD_EXTENTS = 0.05
_JITTER_LOG_SCALE_STD = 0.08

# A few instances underestimate the residual covariance, so it is shrunk towards a prior.
_PRIOR_INSTANCE_COUNT = 3
_PRIOR_ENERGY_FRACTION = 0.5
"""The energy of the prior's residual, relative to that of the events' flow."""
_MIN_COEFFICIENT_VARIANCE = 1e-6

_BACKGROUND_COMPONENT_COUNT = 32
_MAX_BACKGROUND_SAMPLE_COUNT = 20_000
_KMEANS_TOLERANCE = 1e-3
_ZERO_FLOW_WEIGHT = 0.1
"""The weight of an additional component of zero flow, which clips that are cut tightly do not contain."""


class _SegmentCoefficients(NamedTuple):
    """The coefficients of one segment, as arrays of shape (windows, frames, flows).

    Attributes:
        by_instance: The frames of every instance of the segment, in order.
        background: All frames, in the windows of the instance that is nearest in time.
    """

    by_instance: list[Float32Array]
    background: Float32Array


class BrightnessTrainingSet:
    """The coefficients that the brightness derivatives give in every training frame. All folds share them."""

    def __init__(
        self,
        aspect: float,
        segments: Sequence[TrainingSegment],
        source_settings: SourceSettings,
        seed: int,
        executor: BatchExecutor,
    ) -> None:
        """Compute the shared basis flows, and read the images of ``segments``."""
        self._segments = segments
        instances = collect_instances(segments)
        self._basis = _compute_shared_basis(instances, aspect)

        job = partial(_measure_segment, self._basis, aspect, source_settings, seed)
        use_processes = count_frames(segments) > MIN_FRAMES_FOR_WORKERS
        results = executor.map("Measuring residuals", job, list(enumerate(segments)), use_processes=use_processes)
        self._background_coefficients = [result.background for result in results]
        self._coefficients_by_instance: dict[EventInstance, Float32Array] = {}
        for segment, result in zip(segments, results, strict=True):
            self._coefficients_by_instance.update(zip(segment.instances, result.by_instance, strict=True))

    def fit_residual_model(
        self,
        instance_groups: Sequence[Sequence[EventInstance]],
        cyclic_flags: Sequence[bool],
        held_out: Sequence[TrainingSegment],
    ) -> ResidualModel:
        """Return the residual model.

        Args:
            instance_groups: The training instances of every motion model.
            cyclic_flags: Whether every motion model is cyclic.
            held_out: The segments that are left out of the background mixture.
        """
        trajectories = []
        coefficients = []
        residuals = []
        for instances, cyclic in zip(instance_groups, cyclic_flags, strict=True):
            sequences = [sequence for instance in instances for sequence in self._coefficients_by_instance[instance]]
            phases = [instance.phases for instance in instances for _ in range(_WINDOWS_PER_INSTANCE)]
            trajectory = compute_mean_trajectory(sequences, phases, _TRAJECTORY_KNOT_COUNT, cyclic)
            frame_phases = np.concatenate(phases) % 1 if cyclic else np.concatenate(phases)
            knot_indices = np.rint(frame_phases * (_TRAJECTORY_KNOT_COUNT - 1)).astype(np.int64)
            trajectories.append(trajectory)
            coefficients += sequences
            residuals.append(np.concatenate(sequences) - trajectory[knot_indices])
        instance_count = sum(map(len, instance_groups))
        covariance = _estimate_covariance(np.concatenate(residuals), np.concatenate(coefficients), instance_count)
        cholesky_factor = np.linalg.cholesky(covariance)
        whitening = np.linalg.inv(cholesky_factor).T

        background = [
            segment_coefficients.reshape(-1, _BASIS_FLOW_COUNT)
            for segment, segment_coefficients in zip(self._segments, self._background_coefficients, strict=True)
            if segment not in held_out
        ]
        whitened_means, weights = _fit_background_mixture(np.concatenate(background) @ whitening)
        return ResidualModel(
            basis=self._basis,
            trajectories=np.array(trajectories, np.float32),
            whitening=np.ascontiguousarray(whitening, np.float32),
            background_means=np.asarray(whitened_means @ cholesky_factor.T, np.float32),
            background_weights=weights.astype(np.float32),
        )


def find_nearest_instance(instances: Sequence[EventInstance], time: float) -> EventInstance:
    """Return an instance that is active at ``time`` (seconds), or else the one that starts or ends nearest to it."""
    return min(instances, key=lambda instance: max(instance.start - time, time - instance.end))


def _compute_shared_basis(instances: Sequence[EventInstance], aspect: float) -> Float32Array:
    """Return the principal flows of all ``instances``, with shape (flows, 2, side, side).

    The flows are not stabilized, because the images are not: head motion becomes a direction of high residual variance.
    """
    dimension = 2 * _BASIS_SIDE**2
    second_moment = np.zeros((dimension, dimension))
    for instance in instances:
        flows = instance.pool_flows(aspect, _BASIS_SIDE).reshape(-1, dimension)
        second_moment += flows.T @ flows
    _, eigenvectors = np.linalg.eigh(second_moment)
    basis = eigenvectors.T[::-1][:_BASIS_FLOW_COUNT]
    return np.ascontiguousarray(basis.reshape(-1, 2, _BASIS_SIDE, _BASIS_SIDE), np.float32)


def _measure_segment(
    basis: Float32Array, aspect: float, source_settings: SourceSettings, seed: int, job: tuple[int, TrainingSegment]
) -> _SegmentCoefficients:
    """Return the coefficients of the segment in ``job``, whose index selects the random jitter."""
    segment_index, segment = job
    clip = segment.clip
    rng = np.random.default_rng([seed, segment_index])
    relative_states = {instance: _draw_relative_states(instance, aspect, rng) for instance in segment.instances}
    instance_rows: dict[EventInstance, list[Float32Array]] = {instance: [] for instance in segment.instances}
    background_rows = []

    # The frame before the segment is needed for the first derivatives.
    frame_indices = range(max(segment.frames.start - 1, 0), segment.frames.stop)
    frames = islice(open_source(clip.file, source_settings), frame_indices.start, None)
    derivative_stream = DerivativeStream(gain_control=True)
    for frame_index, frame in zip(frame_indices, frames, strict=False):
        interval = float(clip.intervals[frame_index])
        derivatives = derivative_stream.update(frame, interval)
        if frame_index not in segment.frames:
            continue
        time = clip.mid_times[frame_index]
        nearest_instance = find_nearest_instance(segment.instances, time)
        for instance in segment.instances:
            is_active = frame_index in instance.frames
            if not is_active and instance is not nearest_instance:
                continue
            state = relative_states[instance].copy()
            state[X : Y + 1] += instance.get_centre(time)[:, None]
            coefficients = solve_coefficients(derivatives, interval, state, aspect, basis)
            if is_active:
                instance_rows[instance].append(coefficients)
            if instance is nearest_instance:
                background_rows.append(coefficients)
    by_instance = [np.stack(rows, axis=1) for rows in instance_rows.values()]
    return _SegmentCoefficients(by_instance, np.stack(background_rows, axis=1))


def _draw_relative_states(instance: EventInstance, aspect: float, rng: np.random.Generator) -> Float32Array:
    """Return the states of the window of ``instance`` and of jittered copies, with positions relative to its centre."""
    extent = instance.compute_extent(aspect)
    noise = rng.standard_normal((3, _WINDOWS_PER_INSTANCE))  # Rows: x, y, log extent.
    noise[:, 0] = 0
    state = np.zeros((STATE_DIM, _WINDOWS_PER_INSTANCE), np.float32)
    state[X : Y + 1] = extent * _JITTER_POSITION_STD_EXTENTS * noise[:2]
    state[EXTENT] = extent * np.exp(_JITTER_LOG_SCALE_STD * noise[2])
    state[FACING] = instance.facing
    return state


def _estimate_covariance(residuals: Float32Array, coefficients: Float32Array, instance_count: int) -> Float64Array:
    """Return the covariance of ``residuals``, shrunk towards a prior. Both arrays have shape (frames, flows)."""
    sample_covariance = residuals.T.astype(np.float64) @ residuals / len(residuals)
    second_moment = coefficients.T.astype(np.float64) @ coefficients / len(coefficients)
    mean_variance = max(second_moment.diagonal().mean(), _MIN_COEFFICIENT_VARIANCE)
    isotropic_moment = mean_variance * np.eye(len(second_moment))
    prior_covariance = _PRIOR_ENERGY_FRACTION * (second_moment + isotropic_moment) / 2
    prior_weight = _PRIOR_INSTANCE_COUNT / (_PRIOR_INSTANCE_COUNT + instance_count)
    return np.asarray((1 - prior_weight) * sample_covariance + prior_weight * prior_covariance)


def _fit_background_mixture(whitened: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the means and the weights of a mixture of unit covariance, by k-means on the rows of ``whitened``.

    The rows include the events' frames. Clips that contain nothing else then still give a null hypothesis, under which
    the same flows occur in any order.
    """
    samples = _select_evenly(whitened, _MAX_BACKGROUND_SAMPLE_COUNT)
    means, _ = kmeans(samples, _select_evenly(samples, _BACKGROUND_COMPONENT_COUNT), thresh=_KMEANS_TOLERANCE)
    component_indices, _ = vq(samples, means)
    occupied_indices, counts = np.unique(component_indices, return_counts=True)
    weights = (1 - _ZERO_FLOW_WEIGHT) * counts / len(samples)
    return np.vstack([means[occupied_indices], np.zeros_like(means[0])]), np.append(weights, _ZERO_FLOW_WEIGHT)


def _select_evenly(rows: Float64Array, max_count: int) -> Float64Array:
    """Return at most ``max_count`` evenly spaced rows."""
    indices = np.linspace(0, len(rows) - 1, min(max_count, len(rows))).astype(np.int64)
    return rows[indices]
