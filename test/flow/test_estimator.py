import cv2
import numpy as np
import pytest

from flow_recognition import FlowEstimator, Frame
from flow_recognition.flow.segmentation import MotionSegmenter


def create_texture(shape, seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal(shape), (0, 0), 3)
    return 128 + 40 * noise / noise.std()


def translate_image(image, dx, dy):
    return cv2.warpAffine(image, np.float32([[1, 0, dx], [0, 1, dy]]), image.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def estimate_flow(first, second):
    estimator = FlowEstimator()
    estimator.update(Frame(first.clip(0, 255).astype(np.uint8), 0.0))
    return estimator.update(Frame(second.clip(0, 255).astype(np.uint8), 0.04))


def render_patch(shape, dx, dy):
    """Return a static texture with a central patch that is displaced by (`dx`, `dy`) pixels."""
    patch_mask = np.zeros(shape)
    patch_mask[shape[0] // 3 : 2 * shape[0] // 3, shape[1] // 3 : 2 * shape[1] // 3] = 1
    patch_mask = translate_image(patch_mask, dx, dy)
    return create_texture(shape) * (1 - patch_mask) + translate_image(create_texture(shape, 1), dx, dy) * patch_mask


@pytest.mark.parametrize("shape", [(120, 160), (288, 360), (480, 640)])
@pytest.mark.parametrize("motion", [(0.75, 0), (-2, 1.5), (5, -4)])
def test_estimator_measures_translation_in_source_pixels(shape, motion):
    field = estimate_flow(render_patch(shape, 0, 0), render_patch(shape, *motion))
    row_count, column_count = field.grid_shape
    patch_interior = np.s_[2 * row_count // 5 : 3 * row_count // 5, 2 * column_count // 5 : 3 * column_count // 5]
    assert np.median(field.to_dense_flow()[patch_interior], axis=(0, 1)) == pytest.approx(motion, abs=0.2)
    assert not field.to_dense_mask()[: row_count // 5].any()


@pytest.mark.parametrize(
    "disturb_image",
    [
        lambda image: image + np.random.default_rng(1).normal(0, 6, image.shape),
        lambda image: image * 0.75,
        lambda image: image + 20,
        lambda image: translate_image(image, 1.5, -1),
    ],
    ids=["noise", "dimming", "glare", "shake"],
)
def test_estimator_ignores_noise_lighting_and_shake(disturb_image):
    scene = create_texture((240, 320))
    assert (estimate_flow(scene, disturb_image(scene)).to_dense_mask() > 0).mean() < 0.02


@pytest.mark.parametrize(
    ("shape", "time"), [((120, 160), 0.0), ((120, 160), -1.0), ((120, 160), 5.0), ((60, 80), 0.04)]
)
def test_estimator_restarts_at_stream_discontinuity(shape, time):
    estimator = FlowEstimator()
    estimator.update(Frame(create_texture((120, 160)).astype(np.uint8), 0.0))
    field = estimator.update(Frame(create_texture(shape, 1).astype(np.uint8), time))
    assert field.interval == 0
    assert not field.vectors.size


@pytest.mark.parametrize("shape", [(16, 16), (16, 8192), (8192, 16), (17, 33), (1080, 1920), (37, 4000)])
def test_estimator_bounds_cell_count_for_any_valid_size(shape):
    field = estimate_flow(create_texture(shape), create_texture(shape, 1))
    assert field.to_dense_flow().shape[:2] == field.grid_shape
    assert np.prod(field.grid_shape) <= 3 * 27_648


@pytest.mark.parametrize("shape", [(120, 160), (240, 320), (288, 360), (270, 480), (480, 640)])
def test_estimator_keeps_cell_size_for_double_width_image(shape):
    image = create_texture(shape)
    wide_image = np.hstack([image, image])
    assert estimate_flow(wide_image, wide_image).cell == estimate_flow(image, image).cell


def rotate_camera(image, yaw_rad, focal_length_px):
    intrinsics = np.array(
        [[focal_length_px, 0, image.shape[1] / 2], [0, focal_length_px, image.shape[0] / 2], [0, 0, 1]]
    )
    homography = intrinsics @ cv2.Rodrigues(np.array([0.0, yaw_rad, 0.0]))[0] @ np.linalg.inv(intrinsics)
    return cv2.warpPerspective(image, homography, image.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def test_estimator_compensates_and_reports_wide_angle_pan():
    scene = create_texture((240, 320))
    field = estimate_flow(scene, rotate_camera(scene, 0.02, 200))
    assert (field.to_dense_mask() > 0).mean() < 0.02
    assert field.camera @ (160, 120, 1) == pytest.approx((156, 120), abs=0.7)


def test_estimator_ignores_registration_error_at_sharp_edges():
    shape = (240, 320)
    bars_region = np.s_[60:180, 80:240]
    bars = cv2.GaussianBlur(np.indices(shape)[1] // 20 % 2 * 230.0, (0, 0), 1)
    first = create_texture(shape)
    first[bars_region] = bars[bars_region]
    second = translate_image(create_texture(shape), 3, 0)
    second[bars_region] = translate_image(bars, 3.16, 0)[bars_region]
    assert (estimate_flow(first, second).to_dense_mask()[35:85, 45:115] > 0).mean() < 0.02


@pytest.mark.parametrize(("background_kind", "pan_px"), [("textured", 0), ("textured", 3), ("blank", 0)])
def test_estimator_distinguishes_large_foreground_from_ego_motion(background_kind, pan_px):
    shape = (240, 320)
    foreground_mask = np.zeros(shape)
    foreground_mask[20:, 35:285] = 1
    background = create_texture(shape) if background_kind == "textured" else np.full(shape, 200.0)
    foreground = create_texture(shape, 1) * foreground_mask
    first = background * (1 - foreground_mask) + foreground
    second = background * (1 - translate_image(foreground_mask, 2, 0)) + translate_image(foreground, 2, 0)
    field = estimate_flow(first, translate_image(second, pan_px, 0))
    assert np.median(field.to_dense_flow()[40:80, 50:110], axis=(0, 1)) == pytest.approx((2, 0), abs=0.3)


def test_estimator_restarts_at_scene_cut():
    assert estimate_flow(create_texture((240, 320)), create_texture((240, 320), 1)).interval == 0


@pytest.mark.parametrize("shape", [(720, 1280), (1080, 1920), (1081, 1921)])
def test_estimator_scales_flow_with_image_size(shape):
    small_images = [render_patch((240, 320), dx, 0) for dx in (0, 2)]
    field = estimate_flow(*(cv2.resize(image, shape[::-1]) for image in small_images))
    assert field.to_dense_flow()[field.grid_shape[0] // 2, field.grid_shape[1] // 2] == pytest.approx(
        (shape[1] / 160, 0), abs=1
    )


@pytest.mark.parametrize("attenuation", [4, 8])
def test_estimator_measures_flow_in_dim_images(attenuation):
    images = [render_patch((120, 160), dx, 0) for dx in (0, 1)]
    expected = estimate_flow(*images)
    field = estimate_flow(*(np.rint(image / attenuation) for image in images))
    assert np.count_nonzero(field.mask) > 0.7 * np.count_nonzero(expected.mask)
    assert np.median(field.to_dense_flow()[48:72, 64:96], axis=(0, 1)) == pytest.approx((1, 0), abs=0.2)


@pytest.mark.parametrize("noise_levels", [0.2, 0.5, 1, 3])
@pytest.mark.parametrize("contrast", [0, 1 / 8])
def test_estimator_ignores_sensor_noise_in_dim_images(noise_levels, contrast):
    rng = np.random.default_rng(0)
    scene = 5 + contrast * create_texture((120, 160))
    field = estimate_flow(*(scene + rng.normal(0, noise_levels, scene.shape) for _ in range(2)))
    assert field.interval > 0
    assert not field.mask.any()


def test_estimator_uses_given_segmenter_factory():
    regions = []

    def create_segmenter(first_image):
        return MotionSegmenter(first_image, on_features=lambda _features, region: regions.append(region))

    estimator = FlowEstimator(create_segmenter=create_segmenter)
    for index in range(2):
        image = render_patch((120, 160), 2 * index, 0).clip(0, 255).astype(np.uint8)
        estimator.update(Frame(image, index / 25))
    assert regions


def test_estimator_ignores_gain_change():
    estimator = FlowEstimator()
    brightness = [1] * 2 + [1 / 6] * 20 + [1] * 2
    images = [(create_texture((120, 160)).clip(0, 240) * factor).astype(np.uint8) for factor in brightness]
    fields = [estimator.update(Frame(image, index / 25)) for index, image in enumerate(images)]
    assert all(field.interval > 0 for field in fields[1:])
    assert not any(field.mask.any() for field in fields[3:22])
