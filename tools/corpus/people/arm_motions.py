"""Periodic and irregular arm motions of people who stay where they are: the negatives of gait detection."""

from dataclasses import replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from tools.corpus.people.appearance import Person
from tools.corpus.people.skeleton import SIDE_SIGNS, Skeleton, clamp_to_reach, solve_two_link
from tools.corpus.people.stances import sample_shifts, sample_smooth_noise


def add_arm_motion(rng: np.random.Generator, person: Person, skeleton: Skeleton, times: Float64Array) -> Skeleton:
    """Return `skeleton` with arms that box, clap, wave or gesticulate."""
    samplers = (_sample_boxing, _sample_clapping, _sample_waving, _sample_gesticulation)
    # A sampler returns wrist offsets from the shoulders, (frames, 2, 3), as (outward, forward, up) in arm lengths.
    offsets = samplers[rng.integers(len(samplers))](rng, times)
    offsets[..., 0] *= SIDE_SIGNS
    reach_m = person.upper_arm_length_m + person.forearm_length_m
    to_world = skeleton.torso_rotation.transpose(0, 2, 1)
    wrists = clamp_to_reach(skeleton.shoulders, skeleton.shoulders + reach_m * offsets @ to_world, 0.99 * reach_m)
    poles = np.array([[0.5, -0.6, -0.7], [-0.5, -0.6, -0.7]]) @ to_world
    elbows = solve_two_link(skeleton.shoulders, wrists, person.upper_arm_length_m, person.forearm_length_m, poles)
    return replace(skeleton, elbows=elbows, wrists=wrists)


def _sample_oscillation(
    rng: np.random.Generator, times: Float64Array, frequency_hz: float, left_lag: float
) -> Float64Array:
    """Return a slightly irregular oscillation in [0, 1], of shape (frames, 2). `left_lag` is in cycles."""
    phases = frequency_hz * times + rng.random() + 0.06 * sample_smooth_noise(rng, times, 0.4)
    oscillation: Float64Array = (1 - np.cos(2 * np.pi * (phases[:, None] - np.array([0, left_lag])))) / 2
    return oscillation


def _sample_boxing(rng: np.random.Generator, times: Float64Array) -> Float64Array:
    extensions = _sample_oscillation(rng, times, rng.uniform(0.6, 1.8), rng.uniform(0.3, 0.5)) ** rng.uniform(1, 3)
    guard = rng.normal((-0.08, 0.35, -0.12), 0.07)
    punch = rng.normal((-0.2, 0.95, 0.05), 0.08)
    return guard + extensions[..., None] * (punch - guard)


def _sample_clapping(rng: np.random.Generator, times: Float64Array) -> Float64Array:
    frequency_hz = rng.uniform(0.7, 2.5)
    max_angle = rng.uniform(0.7, 1.6) / frequency_hz
    angles = -0.4 + max_angle * _sample_oscillation(rng, times, frequency_hz, 0)
    radius = rng.uniform(0.6, 0.85)
    heights = np.full_like(angles, rng.uniform(-0.4, 0.05))
    return np.stack([radius * np.sin(angles), radius * np.cos(angles), heights], axis=-1)


def _sample_waving(rng: np.random.Generator, times: Float64Array) -> Float64Array:
    min_elevation = rng.uniform(0.3, 2.0)
    max_elevation = rng.uniform(2.7, 3.4)
    oscillation = _sample_oscillation(rng, times, rng.uniform(0.4, 1.1), 0)
    elevations = min_elevation + (max_elevation - min_elevation) * oscillation
    if rng.random() < 0.35:
        elevations[:, rng.integers(2)] = 0.15
    directions = np.stack([np.sin(elevations), np.full_like(elevations, 0.2), -np.cos(elevations)], axis=-1)
    return rng.uniform(0.8, 0.97) * directions


def _sample_gesticulation(rng: np.random.Generator, times: Float64Array) -> Float64Array:
    frequency_hz = rng.uniform(0.25, 0.8)
    signals = np.stack([sample_shifts(rng, times, frequency_hz) for _ in range(6)], axis=-1)
    amplitudes = rng.uniform(0.02, 0.3, (2, 1))
    offsets: Float64Array = rng.normal((0, 0.5, -0.5), 0.08, (2, 3)) + amplitudes * signals.reshape(-1, 2, 3)
    return offsets
