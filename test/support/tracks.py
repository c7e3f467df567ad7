"""Hand-built models, samples and tracks for unit tests."""

from dataclasses import replace

import numpy as np

from flow_recognition import EventModel, FlowSettings, Track
from flow_recognition.events.filter.particles import STATE_DIM, Samples, StateIndex
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.tracking.results import Posterior

_BASIS_SIDE = 8
_TRACK_SAMPLE_COUNT = 10
_FRAME_INTERVAL_S = 0.04


def build_motion(**overrides):
    """Return a one-shot motion model of one second: a uniform flow to the right in a stationary window."""
    basis = np.zeros((1, 2, _BASIS_SIDE, _BASIS_SIDE), np.float32)
    basis[0, 0] = 1 / _BASIS_SIDE
    motion = MotionModel(
        label="push",
        cyclic=False,
        mirror_invariant=False,
        duration=1,
        rate_spread=0.2,
        extent=0.3,
        box=(1, 1),
        velocity=(0, 0),
        example_count=1,
        mask=np.ones((_BASIS_SIDE, _BASIS_SIDE), np.float32),
        basis=basis,
        trajectory=np.ones((5, 1), np.float32),
        explained_energy_fraction=1,
    )
    return replace(motion, **overrides)


def build_model(*motions, aspect=1, succession=0):
    """Return an event model without a classifier."""
    return EventModel(motions, aspect, succession, FlowSettings(), None)


def build_translation_model(*labels):
    """Return an event model in which every label is the motion of `build_motion`."""
    return build_model(*(build_motion(label=label) for label in labels))


def build_samples(weights=1.0, **rows):
    """Return samples whose state ``rows`` are given by lowercase name. Scalars are broadcast."""
    rows = {"extent": 64, "rate": 1, "amplitude": 1, "facing": 1} | rows
    (sample_count,) = np.broadcast_shapes((1,), np.shape(weights), *map(np.shape, rows.values()))
    state = np.zeros((STATE_DIM, sample_count), np.float32)
    for name, values in rows.items():
        state[StateIndex[name.upper()]] = values
    return Samples(state, np.full(sample_count, weights, np.float64))


def build_track(box, model=None, time=0.0, index=0, phase=0.5, probability=0.9):
    """Return a track whose samples all have the motion model ``index`` and lie at ``box``."""
    model = model or build_translation_model("person")
    weights = np.full(_TRACK_SAMPLE_COUNT, probability / _TRACK_SAMPLE_COUNT)
    samples = build_samples(weights, model=index, x=box.x, y=box.y, extent=box.width, phase=phase)
    label_indices = model.label_indices[samples.motion_indices]
    probabilities, expected_states = samples.compute_group_means(label_indices, len(model.labels))
    posterior = Posterior(model, time, _FRAME_INTERVAL_S, samples, probabilities, expected_states)
    return Track(1, model.motions[index].label, 0, box, probability, phase, 1, 1, False, posterior)
