"""Nearest-view search and kinetic depth, on synthetic signatures and flow."""

import cv2
import numpy as np
import pytest

from flow_recognition.objects.descriptors.kinetic_depth import compute_kinetic_depth
from flow_recognition.objects.descriptors.manifold import Manifold, compute_outline_distance
from flow_recognition.objects.descriptors.signature import ANGLE_COUNT, RING_COUNT

VIEW_COUNT = 500
Y, X = np.mgrid[-1:1:40j, -1:1:40j]
IS_SPHERE = X**2 + Y**2 < 1
AFFINE_FLOW = np.dstack([3 + 0.5 * Y, -2 + 0.3 * X])


@pytest.mark.parametrize("seed", range(8))
def test_manifold_finds_rotated_or_mirrored_view(seed):
    rng = np.random.default_rng(seed)
    noise = rng.random((VIEW_COUNT * RING_COUNT, ANGLE_COUNT), np.float32)
    outlines = cv2.blur(noise, (5, 1)).reshape(VIEW_COUNT, RING_COUNT, ANGLE_COUNT)
    manifold = Manifold([(outlines, np.zeros_like(outlines))])
    view_index = rng.integers(VIEW_COUNT)
    is_mirrored = seed % 2
    outline = outlines[view_index, :, ::-1] if is_mirrored else outlines[view_index]
    query = np.roll(outline, rng.integers(ANGLE_COUNT), axis=1)

    matches = manifold.find_matches(query, np.zeros_like(query), np.ones(VIEW_COUNT, np.float32))

    distances = matches.outline_distances
    match_index, pose = np.unravel_index(distances.argmin(), distances.shape)
    assert matches.view_indices[match_index] == view_index
    assert pose // ANGLE_COUNT == is_mirrored
    assert distances.min() == pytest.approx(0, abs=1e-5)
    unrotated_distance = compute_outline_distance(query, outlines[matches.view_indices[0]])
    assert distances[0, 0] == pytest.approx(unrotated_distance, abs=1e-5)


@pytest.mark.parametrize("rotation", [(1, 0), (-1, 0), (0, 2), (0.7, -0.7)])
def test_kinetic_depth_recovers_sphere_for_any_rotation(rotation):
    true_depth = np.sqrt((1 - X**2 - Y**2).clip(0))
    flow = AFFINE_FLOW + 3 * true_depth[..., None] * rotation
    depth = compute_kinetic_depth(np.float32(flow), IS_SPHERE)
    assert np.corrcoef(depth[IS_SPHERE], true_depth[IS_SPHERE])[0, 1] > 0.99


def test_kinetic_depth_of_affine_flow_is_zero():
    depth = compute_kinetic_depth(np.float32(AFFINE_FLOW), IS_SPHERE)
    assert np.abs(depth).max() < 1e-3
