from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tracks import build_model, build_motion, build_samples

from flow_recognition import Example
from flow_recognition.cli.output.model_tables import print_motion_table
from flow_recognition.events.alignment.alignment import is_cyclic
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.motion_fitting import find_directional_labels
from flow_recognition.events.alignment.variants import align_variants
from flow_recognition.events.model.serialization import load_model, save_model
from flow_recognition.events.tracking.results import Posterior
from flow_recognition.events.training.folds import assign_folds, collect_instances, split_segments

FRAME_COUNT = 20
FRAME_INTERVAL_S = 0.05
GRID_SIDE = 16
RIGHT = (1, 0)
LEFT = (-1, 0)
UP = (0, -1)
DOWN = (0, 1)
ONE_SHOT_SPEEDS = np.sin(np.linspace(0, np.pi, FRAME_COUNT))


class UniformFlowClip(SimpleNamespace):
    """An in-memory `CachedFlowClip`."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def read_velocities(self, frames):
        return iter(self.velocities[frames.start : frames.stop])


def build_instances(directions, speeds=ONE_SHOT_SPEEDS):
    """Return one instance of noisy uniform flow per direction."""
    rng = np.random.default_rng(0)
    times = FRAME_INTERVAL_S * np.arange(1, FRAME_COUNT + 1)
    centres = np.full((FRAME_COUNT, 2), GRID_SIDE / 2)
    example = Example(Path("clip.mp4"), "push")
    instances = []
    for direction in directions:
        noise = rng.normal(0, 0.5, (FRAME_COUNT, 2, GRID_SIDE, GRID_SIDE))
        velocities = np.float32(np.outer(speeds, direction)[..., None, None] + noise)
        clip = UniformFlowClip(
            velocities=velocities, times=times, mid_times=times - FRAME_INTERVAL_S / 2, block_size_px=1
        )
        instances.append(EventInstance(example, clip, range(FRAME_COUNT), 0, times[-1], centres, (12, 12)))
    return instances


def build_directed_motion(label, direction):
    basis = np.ones((1, 2, 8, 8), np.float32) * np.float32(direction)[:, None, None] / 8
    return build_motion(label=label, basis=basis)


@pytest.mark.parametrize(
    ("directions", "allow_mirroring", "expected_sizes"),
    [
        ([UP] * 12, True, [12]),
        ([UP] * 5 + [RIGHT] * 7, True, [7, 5]),
        ([UP] * 4 + [RIGHT] * 5 + [DOWN] * 6, True, [6, 5, 4]),
        ([UP] * 3 + [RIGHT] * 7, True, [10]),
        ([LEFT] * 5 + [RIGHT] * 7, True, [12]),
        ([LEFT] * 5 + [RIGHT] * 7, False, [7, 5]),
    ],
)
def test_align_variants_splits_only_distinct_clusters_of_sufficient_size(directions, allow_mirroring, expected_sizes):
    variants = align_variants(build_instances(directions), 1, False, allow_mirroring)
    assert [len(instances) for instances in variants] == expected_sizes
    assert [instances[0].variant for instances in variants] == list(range(len(variants)))


def test_folds_leave_training_instances_of_every_variant():
    instances = build_instances([UP] * 6)
    instances[0] = replace(instances[0], variant=1)
    folds = assign_folds(split_segments(instances), 3)
    held_out_variants = [instance.variant for fold in folds for instance in collect_instances(fold)]
    assert held_out_variants == [0] * 5


def test_is_cyclic_ignores_translating_minority():
    two_cycles = np.sin(np.linspace(0, 4 * np.pi, FRAME_COUNT))
    instances = build_instances([UP] * 5, two_cycles)
    translating_centres = instances[0].centres + np.linspace(0, 1, FRAME_COUNT)[:, None]
    translating = [replace(instance, centres=translating_centres) for instance in instances]
    assert is_cyclic(translating, 1)
    assert not is_cyclic(translating[:1] + instances[1:], 1)


def test_find_directional_labels_compares_variants_of_different_labels_only():
    motions = [build_directed_motion("swipe", LEFT), build_directed_motion("swipe", RIGHT)]
    assert find_directional_labels([*motions, build_directed_motion("lift", UP)]) == set()
    assert find_directional_labels([*motions, build_directed_motion("push", RIGHT)]) == {"swipe", "push"}


@pytest.fixture
def model():
    return build_model(build_motion(label="walk"), build_motion(label="walk"), build_motion(label="wave"))


def test_model_file_preserves_variants(model, tmp_path):
    save_model(model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.labels == ["walk", "wave"]
    assert loaded.label_indices.tolist() == [0, 0, 1]


def test_posterior_sums_completions_and_takes_phase_of_most_probable_variant(model):
    samples = build_samples([0.2, 0.5, 0.1], model=[0, 1, 2], phase=[0.92, 0.98, 0.5])
    probabilities, expected = samples.compute_group_means(model.label_indices, len(model.labels))
    posterior = Posterior(model, 0, 0.1, samples, probabilities, expected)
    assert posterior.completions == pytest.approx([0.7, 0])
    assert posterior.phases == pytest.approx([0.98, 0.5])


def test_motion_table_numbers_variants(model, capsys):
    print_motion_table(model.motions)
    rows = [line.split()[:2] for line in capsys.readouterr().out.splitlines() if line.startswith(("walk", "wave"))]
    assert [" ".join(row) for row in rows] == ["walk (1/2)", "walk (2/2)", "wave 1"]
