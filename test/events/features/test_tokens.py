"""The encoder's input: pooled appearance, and flow relative to the surround."""

import numpy as np
import pytest

from flow_recognition.events.features.appearance_filter import AppearanceFilter
from flow_recognition.events.features.patches import WindowPatches
from flow_recognition.events.features.tokens import FLOW_TOKEN_SIZE, TOKEN_COUNT, TOKEN_SIZE, build_tokens

SURROUND_CHANNELS = np.s_[..., :12]
"""Of a bin's 17 flow values, those that are relative to the surround."""


def make_patches(seed=0):
    rng = np.random.default_rng(seed)
    return WindowPatches(rng.random((1, 6, 3, 12, 12), np.float32), rng.random((1, 24, 24, 5), np.float32))


def get_flow_bins(tokens):
    return tokens[..., :FLOW_TOKEN_SIZE].reshape(TOKEN_COUNT, 4, -1)


def test_tokens_ignore_affine_flow_of_surround():
    patches = make_patches()
    y, x = np.mgrid[:12, :12].astype(np.float32)
    parallax_flow = patches.flow.copy()
    parallax_flow[:, :, 0] += 0.5 + 0.1 * x
    parallax_flow[:, :, 1] += 0.2 * y - 0.05 * x
    expected = get_flow_bins(build_tokens(patches))[SURROUND_CHANNELS]
    actual = get_flow_bins(build_tokens(patches._replace(flow=parallax_flow)))[SURROUND_CHANNELS]
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_tokens_depend_little_on_contrast():
    patches = make_patches()
    dim_tokens = build_tokens(patches._replace(appearance=patches.appearance / 2))
    np.testing.assert_allclose(dim_tokens, build_tokens(patches), rtol=0.06)


def test_token_layout_matches_format_version():
    """Stored encoders depend on the order: four consecutive tokens are a 2x2 square."""
    flow = np.zeros((1, 6, 3, 12, 12), np.float32)
    flow[0, 3, 2, 2, 5] = 0.3  # The speed at stage 3, in the token of row 1 and column 2.
    (tokens,) = build_tokens(WindowPatches(flow, np.zeros((1, 24, 24, 5), np.float32)))
    assert tokens.shape == (TOKEN_COUNT, TOKEN_SIZE) == (36, 148)
    assert np.argwhere(tokens).tolist() == [[6, 17 + 13]]
    assert tokens[6, 30] == pytest.approx(3 / np.sqrt(1 + 3), rel=1e-4)


def test_mirrored_window_reverses_columns_and_exchanges_diagonal_edges():
    appearance_filter = AppearanceFilter(30, 40)
    appearance_filter.update(np.random.default_rng(0).integers(0, 128, (30, 40, 5), np.int8), interval=1)
    plain, mirrored = appearance_filter.pool_patches(np.float32([[20, 15, 18, 22], [20, 15, -18, 22]]), 6)
    np.testing.assert_allclose(mirrored, plain[:, ::-1, [0, 1, 3, 2, 4]], atol=1e-3)


@pytest.mark.parametrize(("static_time_s", "expected_mean"), [(0, 1), (0.03, np.exp(-1)), (5, 0)])
def test_appearance_decays_in_static_frames(static_time_s, expected_mean):
    appearance_filter = AppearanceFilter(8, 8)
    appearance_filter.update(np.full((8, 8, 5), 127, np.int8), interval=1)
    appearance_filter.update(None, static_time_s)
    patches = appearance_filter.pool_patches(np.float32([[4, 4, 4, 4]]), 2)
    np.testing.assert_allclose(patches, expected_mean, atol=1e-4)
