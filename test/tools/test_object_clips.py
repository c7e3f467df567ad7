"""The labelled colour clips of objects."""

import numpy as np
import pytest

from tools.corpus.objects.clips import Label, ObjectSeeds, render_object_clip
from tools.corpus.objects.household import build_object, compute_bounds

pytestmark = pytest.mark.slow  # The first test of a process compiles the kernels and builds the atlas.

SIZE = (96, 72)


def render_small_clip(kind, seed=1, **options):
    return render_object_clip(kind, seed, 3, size=SIZE, **options)


@pytest.mark.parametrize(
    ("kind", "expected_labels"),
    [
        ("orbit", {Label.OBJECT}),
        ("tracking", {Label.OBJECT}),
        ("empty", set()),
        ("in_hand", {Label.OBJECT, Label.HAND}),
        ("turntable", {Label.OBJECT, Label.SUPPORT}),
        ("free", {Label.OBJECT, Label.OTHER_MOVING}),
    ],
)
def test_clip_has_the_labels_of_its_kind(kind, expected_labels):
    labels = [render_small_clip(kind, seed).labels for seed in range(5)]
    assert set(np.unique(labels)) == {Label.BACKGROUND, *expected_labels}


def test_clip_is_reproducible_from_its_seed():
    clip = render_small_clip("in_hand")
    assert clip.images.shape == (3, 72, 96, 3)
    assert np.array_equal(clip.images, render_small_clip("in_hand").images)


def test_paint_seed_changes_the_colors_but_not_the_labels():
    clip = render_small_clip("orbit", object_seeds=(1, 1))
    repainted = render_small_clip("orbit", object_seeds=(1, 2))
    assert np.array_equal(clip.labels, repainted.labels)
    differences = np.abs(clip.images.astype(int) - repainted.images)
    assert differences[clip.labels == Label.OBJECT].mean() > 10


def test_shape_seed_keeps_the_background():
    clip = render_small_clip("orbit", object_seeds=(1, 1))
    other = render_small_clip("orbit", object_seeds=(2, 1))
    assert not np.array_equal(clip.labels, other.labels)
    assert np.median(np.abs(clip.images.astype(int) - other.images)) <= 3


def test_empty_hand_has_no_object_label():
    labels = render_small_clip("in_hand", has_object=False).labels
    assert set(np.unique(labels)) == {Label.BACKGROUND, Label.HAND}


def test_object_stands_on_the_ground_at_the_requested_size():
    for seed in range(40):
        shapes = build_object(ObjectSeeds(seed, 0), 0.2).shapes
        corners = np.concatenate([compute_bounds(shape) for shape in shapes])
        assert corners[:, 2].min() == pytest.approx(0, abs=1e-6)
        assert np.ptp(corners, axis=0).max() == pytest.approx(0.2)


def test_unknown_kind_is_rejected():
    with pytest.raises(ValueError, match="kind is 'spiral'"):
        render_object_clip("spiral", 0)
