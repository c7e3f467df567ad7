"""The particle filter against the ``particles`` library, and every kernel against the roofline of one core."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from timeit import repeat
from typing import NamedTuple

import numpy as np

from benchmarks import reference
from benchmarks.support.harness import Row
from benchmarks.support.timing import format_comparison
from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.features.patches import PATCH_SIDE
from flow_recognition.events.features.temporal_filter import TemporalFilterBank
from flow_recognition.events.features.tokens import TOKEN_COUNT, TOKEN_SIZE
from flow_recognition.events.filter.dynamics import NOISE_DIM, Dynamics
from flow_recognition.events.filter.particles import AMPLITUDE, EXTENT, RATE, STATE_DIM, Samples, X, Y
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.serialization import load_model
from flow_recognition.flow.convolution import convolve_image
from flow_recognition.flow.refinement import refine_flow
from flow_recognition.runtime.thread_limits import limit_library_threads

_SAMPLE_COUNT = 35_000
_INITIAL_EXTENT_PX = 100
_FRAME_INTERVAL_S = 0.04
_LOG_LIKELIHOOD_PER_SQUARED_PX = np.float32(-0.02)
_WINDOW_COUNT = 32
_FLOW_GRID_SHAPE = (60, 80)
_MATRIX_SIZE = 768
_FLOAT32_BYTES = 4
_CALLS_PER_TIMING = 2
_TIMING_COUNT = 30


class _Kernel(NamedTuple):
    """A kernel with its minimum cost.

    Attributes:
        title: The title of its row.
        function: Runs the kernel once.
        flop_count: Floating-point operations per call.
        byte_count: Bytes that a call must read and write.
    """

    title: str
    function: Callable[[], object]
    flop_count: float
    byte_count: float


def run_benchmark() -> Iterator[Row]:
    """Yield the speed-up over ``particles``, then every kernel's fraction of peak compute and memory bandwidth."""
    model = load_model("builtin")
    rng = np.random.default_rng(0)
    with limit_library_threads():
        yield _compare_with_particles(model)
        peak_flops = _measure_peak_flops()
        yield "Peak float32 matrix multiplication on one core", "", f"{peak_flops / 1e9:.0f} GFLOP/s"
        for make_kernels in (_make_filter_kernels, _make_classifier_kernels):
            for kernel in make_kernels(model, rng):
                yield _measure_kernel(kernel, peak_flops)
        for kernel in _make_flow_kernels(rng):
            yield _measure_kernel(kernel, peak_flops)


def _measure_min_time(function: Callable[[], object]) -> float:
    """Return the minimum seconds per call, after one warm-up call."""
    function()
    return min(repeat(function, number=_CALLS_PER_TIMING, repeat=_TIMING_COUNT)) / _CALLS_PER_TIMING


def _measure_peak_flops() -> float:
    matrix = np.ones((_MATRIX_SIZE, _MATRIX_SIZE), np.float32)
    return 2 * _MATRIX_SIZE**3 / _measure_min_time(lambda: matrix @ matrix)


def _measure_kernel(kernel: _Kernel, peak_flops: float) -> Row:
    destination, source = np.ones((2, int(kernel.byte_count) // 2), np.uint8)
    kernel_time_s = _measure_min_time(kernel.function)
    copy_time_s = _measure_min_time(partial(np.copyto, destination, source))
    compute_fraction = kernel.flop_count / peak_flops / kernel_time_s
    bandwidth_fraction = copy_time_s / kernel_time_s
    utilization = f"{compute_fraction:.0%} of peak compute, {bandwidth_fraction:.0%} of memory bandwidth"
    return kernel.title, "", f"{1e6 * kernel_time_s:.0f} us: {utilization}"


def _make_initial_state() -> Float32Array:
    state = np.zeros((STATE_DIM, _SAMPLE_COUNT), np.float32)
    state[[RATE, AMPLITUDE]] = 1
    state[EXTENT] = _INITIAL_EXTENT_PX
    return state


def _compute_log_likelihood(state: Float32Array) -> Float32Array:
    """Return the log of an isotropic Gaussian at the origin, for every sample."""
    log_likelihood: Float32Array = (state[X] ** 2 + state[Y] ** 2) * _LOG_LIKELIHOOD_PER_SQUARED_PX
    return log_likelihood


def _compare_with_particles(model: EventModel) -> Row:
    """Time both filters with the same dynamics and likelihood, float32 states, and resampling at every step."""
    title = f"Propagate, weight and resample {_SAMPLE_COUNT:,} samples, against `particles`"
    if not find_spec("particles"):
        return title, "3x", "skipped: pip install --no-deps particles"
    import particles

    rng = np.random.default_rng(0)
    dynamics = Dynamics(model.motions)
    samples = Samples(_make_initial_state(), np.ones(_SAMPLE_COUNT))

    def run_filter_step() -> None:
        nonlocal samples
        state = samples.resample(_SAMPLE_COUNT, rng.random()).state
        dynamics.propagate(state, _FRAME_INTERVAL_S, rng)
        weights = np.exp(_compute_log_likelihood(state)).astype(np.float64)
        samples = Samples(state, weights / weights.sum())

    def sample_transition(_time: int, previous_state: Float32Array) -> Float32Array:
        state = previous_state.T.copy()  # The library stores one sample per row.
        reference.propagate_states(state, model, np.float32(_FRAME_INTERVAL_S), rng)
        return state.T

    feynman_kac = particles.FeynmanKac(T=10**9)
    feynman_kac.M0 = lambda _sample_count: _make_initial_state().T
    feynman_kac.M = sample_transition
    feynman_kac.logG = lambda _time, _previous_state, state: _compute_log_likelihood(state.T).astype(np.float64)
    baseline = particles.SMC(feynman_kac, _SAMPLE_COUNT, resampling="systematic", ESSrmin=1.1, collect="off")
    step_time_s = _measure_min_time(run_filter_step)
    baseline_time_s = _measure_min_time(baseline.__next__)
    return title, "3x", format_comparison(baseline_time_s / step_time_s, step_time_s, baseline_time_s)


def _make_filter_kernels(model: EventModel, rng: np.random.Generator) -> Iterator[_Kernel]:
    state = _make_initial_state()
    dynamics = Dynamics(model.motions)
    samples = Samples(state, rng.random(_SAMPLE_COUNT))
    floats_per_sample = 2 * 10 + 1 + NOISE_DIM  # Ten rows read and written, one more read, and the noise.
    yield _Kernel(
        f"Propagation of {_SAMPLE_COUNT:,} samples",
        lambda: dynamics.propagate(state, _FRAME_INTERVAL_S, rng),
        flop_count=40 * _SAMPLE_COUNT,
        byte_count=_FLOAT32_BYTES * floats_per_sample * _SAMPLE_COUNT,
    )
    yield _Kernel(
        f"Resampling of {_SAMPLE_COUNT:,} samples",
        lambda: samples.resample(_SAMPLE_COUNT, 0.5),
        flop_count=4 * _SAMPLE_COUNT,
        byte_count=2 * state.nbytes + 32 * _SAMPLE_COUNT,
    )


def _make_classifier_kernels(model: EventModel, rng: np.random.Generator) -> Iterator[_Kernel]:
    classifier = model.classifier
    assert classifier is not None
    filter_bank = TemporalFilterBank(*_FLOW_GRID_SHAPE)
    windows = rng.uniform(15, 45, (_WINDOW_COUNT, 4)).astype(np.float32)
    filter_bank.update(rng.standard_normal((2, *_FLOW_GRID_SHAPE), np.float32), _FRAME_INTERVAL_S)
    patches = filter_bank.pool_patches(windows, PATCH_SIDE)
    yield _Kernel(
        f"Pooling of {_WINDOW_COUNT} windows",
        lambda: filter_bank.pool_patches(windows, PATCH_SIDE),
        flop_count=15 * patches.size,
        byte_count=5.7 * patches.nbytes,
    )
    encoder = classifier.encoder
    assert encoder is not None
    tokens = rng.standard_normal((_WINDOW_COUNT, TOKEN_COUNT, TOKEN_SIZE), np.float32)
    position_counts = TOKEN_COUNT, TOKEN_COUNT // 4, 1
    yield _Kernel(
        f"Encoder on {_WINDOW_COUNT} windows",
        lambda: encoder(tokens),
        flop_count=2 * _WINDOW_COUNT * int(np.dot(position_counts, [weights.size for weights in encoder.weights])),
        byte_count=tokens.nbytes + sum(weights.nbytes for weights in encoder.weights),
    )
    features = rng.random((4 * _WINDOW_COUNT, len(classifier.network.weights[0])), np.float32)
    weight_count = sum(layer_weights.size for layer_weights in classifier.network.weights)
    yield _Kernel(
        f"MLP on {len(features)} windows",
        lambda: classifier.network(features),
        flop_count=2 * len(features) * weight_count,
        byte_count=_FLOAT32_BYTES * weight_count,
    )


def _make_flow_kernels(rng: np.random.Generator) -> Iterator[_Kernel]:
    first_image, second_image = rng.uniform(0, 255, (2, 240, 320)).astype(np.float32)
    backward_flow = np.zeros((120, 160, 2), np.float32)
    yield _Kernel(
        "Refinement of 160x120 flow vectors",
        lambda: refine_flow((first_image, second_image), backward_flow, 1.0, 1.0),
        flop_count=290 * 120 * 160,
        byte_count=2 * first_image.nbytes + 16 * backward_flow.nbytes,
    )
    side_px = 48
    channel_count = 16
    activations = rng.random((side_px, side_px, channel_count), np.float32)
    weights = rng.random((3 * 3 * channel_count + 1, channel_count), np.float32)  # The extra row is the bias.
    yield _Kernel(
        "One convolution layer of the segmenter",
        lambda: convolve_image(activations, weights, np.float32(0)),
        flop_count=2 * side_px * side_px * weights.size,
        byte_count=2 * activations.nbytes,
    )
