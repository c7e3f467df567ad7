"""The paper's measurement density, on synthetic stripes whose flow is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from tracks import build_model, build_motion, build_samples

from benchmarks import reference
from flow_recognition.errors import InputError
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.particles import StateIndex
from flow_recognition.events.likelihoods.brightness import RESIDUAL_STD_GREY, BrightnessLikelihood
from flow_recognition.events.likelihoods.brightness_kernel import (
    MIN_GRADIENT_GREY_PER_PX,
    OUTLIER_RESIDUAL_GREY,
    WINDOW_FRAMES,
)
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame

WIDTH = 256
HEIGHT = 192
EXTENT_PX = 64
INTERVAL_S = 0.04
BASIS_SIDE = 24
CELL_PX = 8
ONE_PIXEL_PER_FRAME = 1 / EXTENT_PX / INTERVAL_S
"""In extents per second."""


def build_translation(speeds=(1, 1), mask=1.0, cyclic=True):
    """Return a motion model of one second whose flow is ``speeds`` pixels per frame to the right, over the phase."""
    basis = np.zeros((3, 2, BASIS_SIDE, BASIS_SIDE), np.float32)
    basis[0, 0] = 1 / BASIS_SIDE
    trajectory = np.zeros((len(speeds), 3), np.float32)
    trajectory[:, 0] = np.multiply(speeds, BASIS_SIDE * ONE_PIXEL_PER_FRAME)
    mask = np.ones((BASIS_SIDE, BASIS_SIDE), np.float32) * np.float32(mask)
    return build_motion(cyclic=cyclic, mirror_invariant=True, mask=mask, basis=basis, trajectory=trajectory)


TRANSLATION_MODEL = build_model(build_translation())
ZERO_FLOW_MODEL = build_model(build_translation([0, 0]))


def render_stripes(shift=0.0, contrast=120, zoom=1):
    """Return vertical stripes whose gradient exceeds the threshold at all three pyramid levels."""
    x = np.arange(WIDTH * zoom) / zoom - shift
    return np.tile(128 + contrast * np.sin(x * 2 * np.pi / 40), (HEIGHT * zoom, 1))


def render_moving_stripes(speeds, **appearance):
    """Return one image more than ``speeds``, which are in pixels per frame."""
    return [render_stripes(shift, **appearance) for shift in np.cumsum([0, *speeds])]


def observe_images(model, images, intervals=INTERVAL_S):
    """Return a likelihood that has observed ``images``."""
    likelihood = BrightnessLikelihood(model, 0)
    time = 0.0
    for image, interval in zip(images, [0.0, *np.broadcast_to(intervals, len(images) - 1)], strict=True):
        time += interval
        frame = Frame(np.rint(image).clip(0, 255).astype(np.uint8), time)
        likelihood.observe(MotionContext(FlowField.create_empty(time, interval, frame.size, CELL_PX)), frame)
    return likelihood


def observe_constant_speed(speed, model=TRANSLATION_MODEL, **appearance):
    return observe_images(model, render_moving_stripes([speed] * WINDOW_FRAMES, **appearance))


def build_centred_samples(**rows):
    return build_samples(**({"x": WIDTH / 2, "y": HEIGHT / 2, "extent": EXTENT_PX, "phase": 0.5} | rows))


def compute_errors(likelihood, **rows):
    """Return the mean squared residuals, from the density relative to that of an outlier outside the image."""
    samples = build_centred_samples(**rows).concatenate(build_centred_samples(x=-5000))
    log_ratios, _ = likelihood.compute_log_ratio(samples)
    return OUTLIER_RESIDUAL_GREY**2 - 2 * RESIDUAL_STD_GREY**2 * (log_ratios[:-1] - log_ratios[-1])


def is_outlier(errors):
    return np.isclose(errors, OUTLIER_RESIDUAL_GREY**2).tolist()


@pytest.mark.parametrize(("seed", "flow_count", "frame_count"), [(0, 3, 8), (1, 3, 6), (2, 3, 3), (3, 3, 2), (4, 1, 7)])
def test_kernel_matches_numpy_reference(seed, flow_count, frame_count):
    rng = np.random.default_rng(seed)
    sample_count = 3000
    motions = [
        replace(
            build_translation(mask=rng.random((BASIS_SIDE, BASIS_SIDE)) < 0.7, cyclic=cyclic),
            duration=rng.uniform(0.3, 1.5),
            velocity=tuple(rng.normal(0, 0.5, 2).tolist()),
            basis=rng.normal(0, 0.04, (flow_count, 2, BASIS_SIDE, BASIS_SIDE)).astype(np.float32),
            trajectory=rng.normal(0, 8, (9, flow_count)).astype(np.float32),
        )
        for cyclic in (True, False, True)
    ]
    model = build_model(*motions, aspect=rng.uniform(0.4, 2))
    texture = 128 + 900 * cv2.GaussianBlur(rng.standard_normal((HEIGHT, WIDTH)), (0, 0), 3)
    images = [np.roll(texture, index, axis=1) for index in range(frame_count)]
    likelihood = observe_images(model, images, rng.uniform(0.02, 0.07, frame_count - 1))
    is_scattered = np.arange(sample_count) % 2  # The other samples share a few bins.
    rows = {
        "model": rng.integers(3, size=sample_count),
        "x": WIDTH / 2 + is_scattered * rng.uniform(-150, 150, sample_count),
        "y": HEIGHT / 2 + is_scattered * rng.uniform(-120, 120, sample_count),
        "extent": EXTENT_PX * rng.lognormal(0, 0.8 * is_scattered),
        "rate": rng.uniform(0.4, 2.5, sample_count),
        "amplitude": rng.uniform(0.4, 2.5, sample_count),
        "phase": rng.random(sample_count),
        "vx": rng.normal(0, 20, sample_count),
        "vy": rng.normal(0, 20, sample_count),
        "facing": rng.choice([-1, 1], sample_count),
    }
    state = build_centred_samples(**rows).state

    # A position on a pixel boundary rounds either way, depending on the processor, and a whole bin shares it.
    references = []
    for offset in (0, 5e-7, -5e-7):
        pixel_samples = likelihood.pixel_samples.copy()
        pixel_samples[:, 0] += offset
        references.append(reference.compute_residuals(state, model, likelihood.window, pixel_samples, use_lattice=True))
    expected = np.array(references)
    assert 0.3 < np.mean(expected < OUTLIER_RESIDUAL_GREY**2) < 1

    # Rounding can still move the flow of a single sample across the limit of a restriction.
    deviations = abs(compute_errors(likelihood, **rows) - expected).min(axis=0)
    assert np.mean(deviations < 0.01) > 0.995


def test_reference_step_converges_to_true_amplitude():
    rng = np.random.default_rng(0)
    likelihood = observe_constant_speed(1)
    samples = build_centred_samples(amplitude=np.linspace(0.4, 2.5, 500))
    for use_spatial_hash in (True, False, True, False):
        samples = reference.run_condensation_step(
            samples, TRANSLATION_MODEL, likelihood.window, likelihood.pixel_samples, rng, use_spatial_hash
        )
    assert samples.state[StateIndex.AMPLITUDE] @ samples.weights == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("zoom", [1, 8])
def test_likelihood_peaks_at_true_amplitude_at_any_image_size(zoom):
    likelihood = observe_constant_speed(0.8, zoom=zoom)
    amplitudes = np.linspace(0.4, 1.4, 11)
    samples = build_centred_samples(
        amplitude=amplitudes, x=WIDTH / 2 * zoom, y=HEIGHT / 2 * zoom, extent=EXTENT_PX * zoom
    )
    log_ratios, fits = likelihood.compute_log_ratio(samples)
    assert amplitudes[log_ratios.argmax()] == pytest.approx(0.8)
    assert log_ratios.max() > 5
    assert fits.max() > 0.95


def test_mirrored_sample_explains_opposite_motion():
    unmirrored_error, mirrored_error = compute_errors(observe_constant_speed(-1), facing=[1, -1])
    assert mirrored_error < 5
    assert unmirrored_error > 200


@pytest.mark.parametrize("facing", [1, -1])
def test_window_velocity_adds_to_flow(facing):
    velocities = np.linspace(-1, 1, 11) / INTERVAL_S
    errors = compute_errors(observe_constant_speed(facing + 0.4), vx=velocities, facing=facing)
    assert velocities[errors.argmin()] == pytest.approx(0.4 / INTERVAL_S)


def test_residual_uses_interval_of_every_frame():
    speeds = np.array([0.5, 1.4, 0.3, 1, 0.6])
    likelihood = observe_images(TRANSLATION_MODEL, render_moving_stripes(speeds), speeds * INTERVAL_S)
    assert compute_errors(likelihood) < 5


def test_moving_window_is_displaced_in_earlier_frames():
    """A striped patch crosses a static striped background, which a stationary window would include."""
    images = [render_stripes() for _ in range(WINDOW_FRAMES + 1)]
    for age, image in enumerate(reversed(images)):
        patch = np.s_[:, 88 - 5 * age : 168 - 5 * age]
        image[patch] = render_stripes(-5 * age, contrast=60)[patch]
    speed = 5 / INTERVAL_S
    stationary = build_translation([0, 0])
    moving = replace(stationary, velocity=(speed / EXTENT_PX, 0))
    likelihood = observe_images(build_model(stationary, moving), images)
    stationary_error, moving_error = compute_errors(likelihood, model=[0, 1], vx=speed)
    assert moving_error < 0.8 * stationary_error


def test_pixels_outside_mask_are_ignored():
    static_bottom = render_stripes()[HEIGHT // 2 :]
    images = [np.vstack([image[: HEIGHT // 2], static_bottom]) for image in render_moving_stripes([1] * WINDOW_FRAMES)]
    top_mask = np.arange(BASIS_SIDE)[:, None] < BASIS_SIDE // 3
    model = build_model(build_translation(mask=top_mask), build_translation())
    masked_error, unmasked_error = compute_errors(observe_images(model, images), model=[0, 1])
    assert masked_error < 5
    assert unmasked_error > 50


def test_fast_flow_is_evaluated_only_at_coarse_levels():
    """Fine stripes are static while coarse ones move. Only the finest level resolves the fine ones."""
    fine_stripes = 60 * np.sin(np.arange(WIDTH) * 2 * np.pi / 6)

    def compute_error_at(speed):
        images = [image + fine_stripes for image in render_moving_stripes([speed] * WINDOW_FRAMES, contrast=65)]
        return compute_errors(observe_images(TRANSLATION_MODEL, images), amplitude=speed)

    assert compute_error_at(1.6) < compute_error_at(1.4) / 2


def test_flow_above_limit_at_every_level_is_outlier():
    likelihood = observe_constant_speed(5.9)
    assert is_outlier(compute_errors(likelihood, amplitude=[5.9, 6.1])) == [False, True]
    assert is_outlier(compute_errors(likelihood, amplitude=5.9, vy=6.1 / INTERVAL_S)) == [True]


@pytest.mark.parametrize(("relative_gradient", "expected_outlier"), [(0.9, True), (1.1, False)])
def test_gradients_below_threshold_are_ignored(relative_gradient, expected_outlier):
    coarsest_pixel_side = 4
    ramp = 128 + (np.arange(WIDTH) - WIDTH / 2) * relative_gradient * MIN_GRADIENT_GREY_PER_PX / coarsest_pixel_side
    likelihood = observe_images(ZERO_FLOW_MODEL, [np.tile(ramp, (HEIGHT, 1))] * (WINDOW_FRAMES + 1))
    assert is_outlier(compute_errors(likelihood)) == [expected_outlier]


def test_window_mostly_outside_image_is_outlier():
    errors = compute_errors(observe_constant_speed(1), y=[0, -28, HEIGHT, HEIGHT + 28])
    assert is_outlier(errors) == [False, True, False, True]


@pytest.mark.parametrize(
    ("brightness_step", "expected_residual"),
    [(5, 5), (10, 10), (20, OUTLIER_RESIDUAL_GREY), (35, OUTLIER_RESIDUAL_GREY)],
)
def test_residuals_are_clamped(brightness_step, expected_residual):
    images = [np.rint(render_stripes(contrast=90))] * WINDOW_FRAMES
    likelihood = observe_images(ZERO_FLOW_MODEL, [*images, images[0] + brightness_step])
    assert compute_errors(likelihood) == pytest.approx(expected_residual**2 / WINDOW_FRAMES, abs=0.01)


@pytest.mark.parametrize(("age_frames", "is_in_window"), [(0, True), (WINDOW_FRAMES - 1, True), (WINDOW_FRAMES, False)])
def test_temporal_window_spans_five_frames(age_frames, is_in_window):
    speeds = [1] * WINDOW_FRAMES + [0] + [1] * age_frames
    error = compute_errors(observe_images(TRANSLATION_MODEL, render_moving_stripes(speeds)))
    assert (error > 20) == is_in_window


def test_phase_of_earlier_frames_follows_rate_across_cycle_boundary():
    model = build_model(build_translation(1.2 * np.sin(np.linspace(0, 2 * np.pi, 33))))
    true_phases = 0.1 - 2 * INTERVAL_S * np.arange(WINDOW_FRAMES)[::-1]
    likelihood = observe_images(model, render_moving_stripes(1.2 * np.sin(2 * np.pi * true_phases)))
    phases, rates = (grid.ravel() for grid in np.meshgrid(np.arange(0, 1, 0.05), [0.5, 1, 1.5, 2, 2.5]))
    best_index = compute_errors(likelihood, phase=phases, rate=rates).argmin()
    assert (phases[best_index], rates[best_index]) == pytest.approx((0.1, 2))


def test_one_shot_event_has_zero_flow_before_start():
    model = build_model(build_translation(cyclic=False), build_translation())
    likelihood = observe_images(model, render_moving_stripes([0, 0, 0, 1, 1]))
    one_shot_error, cyclic_error = compute_errors(likelihood, model=[0, 1], phase=1.5 * INTERVAL_S)
    assert one_shot_error < 5
    assert cyclic_error > 50


def test_stream_restart_clears_temporal_window():
    intervals = [INTERVAL_S, INTERVAL_S, 0, INTERVAL_S]
    likelihood = observe_images(TRANSLATION_MODEL, render_moving_stripes([-1, -1, 7, 1]), intervals)
    assert compute_errors(likelihood) < 5


@pytest.mark.parametrize(("contrast", "noise_std", "flicker"), [(0, 0, 0), (90, 0, 0), (90, 8, 0), (90, 2, 8)])
def test_null_hypothesis_is_most_likely_in_static_scene(contrast, noise_std, flicker):
    rng = np.random.default_rng(0)
    background = render_stripes(0, contrast)
    images = [background + rng.normal(0, noise_std, background.shape) + flicker * (index % 2) for index in range(6)]
    samples = build_centred_samples(amplitude=rng.uniform(0.4, 2.5, 2000), facing=rng.choice([-1, 1], 2000))
    log_ratios, _ = observe_images(TRANSLATION_MODEL, images).compute_log_ratio(samples)
    assert log_ratios.max() < 0


def test_observe_without_frame_raises_input_error():
    context = MotionContext(FlowField.create_empty(0, 0, (WIDTH, HEIGHT), CELL_PX))
    with pytest.raises(InputError, match="needs each frame's image"):
        BrightnessLikelihood(TRANSLATION_MODEL, 0).observe(context, None)
