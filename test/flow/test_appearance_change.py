"""The appearance-change channels."""

import cv2
import numpy as np
import pytest

from flow_recognition.flow.appearance import compute_appearance_change
from flow_recognition.flow.change_detection import ChangedRegion
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.settings import FlowSettings

VERTICAL, HORIZONTAL, RISING, FALLING, CONTRAST = range(5)
IMAGE_SHAPE = (48, 64)
CELL_SHAPE = (24, 32)
BLOCK_SHAPE = (12, 16)
LARGE_SQUARED_CHANGE = 1e4
MIN_CELL_COUNT = 1024


def generate_texture(shape, seed=0):
    noise = np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
    return cv2.GaussianBlur(noise, (3, 3), 0)


def compute_appearance(image, squared_change=LARGE_SQUARED_CHANGE):
    """Return the appearance of `image` for a squared change that is a scalar or has one value per cell."""
    cell_changes = np.full(CELL_SHAPE, squared_change, np.float32)
    change = ChangedRegion(np.s_[:, :], 0.0, cell_changes)
    return compute_appearance_change(np.ascontiguousarray(image, np.float32), change, FlowSettings().noise, BLOCK_SHAPE)


def estimate_field(first_image, second_image, settings=FlowSettings()):
    estimator = FlowEstimator(settings, silhouettes=False)
    estimator.update(Frame(first_image, 0.0))
    return estimator.update(Frame(second_image, 0.04))


@pytest.mark.parametrize(
    ("x_gain", "y_gain", "expected_channel"), [(1, 0, VERTICAL), (0, 1, HORIZONTAL), (1, 1, RISING), (1, -1, FALLING)]
)
def test_stripes_excite_only_the_channel_of_their_orientation(x_gain, y_gain, expected_channel):
    """The y axis points downward, so the lines of constant x + y rise to the right."""
    y, x = np.indices(IMAGE_SHAPE)
    stripes = 128 + 100 * np.sin(0.8 * (x_gain * x + y_gain * y))
    edges = compute_appearance(stripes)[..., :CONTRAST]
    assert edges[..., expected_channel].min() > 64
    assert not np.delete(edges, expected_channel, axis=2).any()


@pytest.mark.parametrize(("patch_level", "expected_sign"), [(228, 1), (28, -1)])
def test_contrast_has_the_sign_of_the_difference_from_the_surround(patch_level, expected_sign):
    image = np.full(IMAGE_SHAPE, 128)
    image[24:28, 32:36] = patch_level
    assert expected_sign * compute_appearance(image)[6, 8, CONTRAST] > 64


def test_uniform_image_has_zero_appearance():
    assert not compute_appearance(np.full(IMAGE_SHAPE, 128)).any()


def test_maximum_contrast_does_not_overflow_int8():
    _, x = np.indices(IMAGE_SHAPE)
    edges = compute_appearance(255 * (x // 2 % 2))[..., :CONTRAST]
    assert edges.min() == 0
    assert edges.max() > 120


def test_appearance_is_zero_in_unchanged_blocks():
    squared_change = np.zeros(CELL_SHAPE)
    squared_change[8:16, 4:12] = LARGE_SQUARED_CHANGE
    appearance = compute_appearance(generate_texture(IMAGE_SHAPE), squared_change)
    expected_mask = squared_change[::2, ::2] > 0
    np.testing.assert_array_equal(appearance.any(axis=2), expected_mask)


@pytest.mark.parametrize("axis", [0, 1])
def test_mirrored_image_gives_mirrored_appearance_with_diagonals_swapped(axis):
    image = generate_texture(IMAGE_SHAPE)
    squared_change = np.random.default_rng(1).uniform(0, 20, CELL_SHAPE)
    appearance = compute_appearance(image, squared_change)
    mirrored_appearance = compute_appearance(np.flip(image, axis), np.flip(squared_change, axis))
    expected = np.flip(appearance, axis)[..., [VERTICAL, HORIZONTAL, FALLING, RISING, CONTRAST]]
    assert appearance.any(axis=(0, 1)).all()
    # The order of the float32 summation can change a value by one quantization step.
    np.testing.assert_allclose(mirrored_appearance.astype(int), expected.astype(int), atol=1)


@pytest.mark.parametrize("grid_shape", [(1, 1), (1, 9), (9, 1), (2, 2), (3, 3), (5, 7)])
def test_odd_and_tiny_grids_have_edges_wherever_gradients_exist(grid_shape):
    row_count, column_count = grid_shape
    field = FlowField.create_empty(0.0, 0.04, (column_count, row_count), cell=1)
    image = np.float32(generate_texture((2 * row_count, 2 * column_count)))
    change = ChangedRegion(np.s_[:, :], 0.0, np.full(grid_shape, LARGE_SQUARED_CHANGE, np.float32))
    appearance = compute_appearance_change(image, change, FlowSettings().noise, field.block_shape)
    assert appearance.shape == (*field.block_shape, 5)
    # A central difference needs three pixels, and a cell has two.
    has_gradients = min(grid_shape) > 1
    assert (appearance[..., :CONTRAST].any(axis=2) == has_gradients).all()


def test_estimator_gives_no_appearance_in_static_scene():
    image = generate_texture((120, 160))
    assert estimate_field(image, image).appearance is None


def test_estimator_gives_appearance_only_around_moving_patch():
    background = generate_texture((120, 160))
    images = [background.copy(), background.copy()]
    for image, left in zip(images, (40, 42), strict=True):
        image[40:80, left : left + 40] = generate_texture((40, 40), seed=1)
    field = estimate_field(*images)
    is_nonzero = field.appearance.any(axis=2)
    bounds_px = 2 * field.cell * np.array(cv2.boundingRect(is_nonzero.view(np.uint8)))
    np.testing.assert_allclose(bounds_px, (40, 40, 42, 40), atol=10)


@pytest.mark.parametrize("size", [(16, 16), (17, 19), (161, 123), (1001, 16)])
@pytest.mark.parametrize("cell_count", [MIN_CELL_COUNT, FlowSettings().cells])
def test_estimator_gives_appearance_of_block_shape_for_odd_and_tiny_images(size, cell_count):
    width, height = size
    y, x = np.indices((height, width))
    # The wavelength is several cells on every grid.
    phases = (x + y) / max(np.sqrt(width * height / cell_count), 1) / 2
    images = [np.uint8(128 + 100 * np.sin(phases + shift)) for shift in (0, 0.2)]
    field = estimate_field(*images, FlowSettings(cells=cell_count))
    assert field.appearance.shape == (*field.block_shape, 5)
    assert field.appearance.dtype == np.int8
    assert field.appearance[..., :CONTRAST].min() >= 0
    assert field.appearance.any()
