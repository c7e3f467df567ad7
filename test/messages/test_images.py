from types import SimpleNamespace

import numpy as np
import pytest

from flow_recognition import Optics
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.factory import LARGE_MESSAGE_BYTES
from flow_recognition.messages.images import make_camera_info_message, make_image_message, make_preview_message


def make_plain_message(_type_name, **fields):
    return SimpleNamespace(**fields)


def test_image_message_packs_strided_big_endian_array():
    pixels = np.arange(-24, 24, dtype=">i2").reshape(4, 6, 2)[1:, ::2]
    message = make_image_message(make_plain_message, None, pixels, "16SC2")
    assert (message.height, message.width, message.step, message.is_bigendian) == (3, 3, 12, 0)
    np.testing.assert_array_equal(message.data.view("<i2").reshape(3, 3, 2), pixels)


def test_preview_message_downscales_only_large_images():
    small = make_preview_message(make_plain_message, None, np.zeros((270, 480, 3), np.uint8))
    large = make_preview_message(make_plain_message, None, np.zeros((720, 1280, 3), np.uint8))
    assert (small.encoding, small.width, small.height) == ("bgr8", 480, 270)
    assert 0.98 * LARGE_MESSAGE_BYTES < large.data.size <= LARGE_MESSAGE_BYTES
    assert large.width / large.height == pytest.approx(16 / 9, rel=0.01)


@pytest.mark.parametrize(
    ("focal_length_px", "roi_height_px", "expected_fov_deg"),
    [(240, 0, 90), (120, 240, 90), (0, 0, None), (-1, 0, None), (np.nan, 0, None)],
)
def test_camera_info_gives_field_of_view_only_if_calibrated(focal_length_px, roi_height_px, expected_fov_deg):
    camera_info = make_camera_info_message(make_plain_message, None, (640, 480))
    camera_info.k[4] = focal_length_px
    camera_info.roi.height = roi_height_px
    optics = Optics().apply_calibration(CameraCalibration.from_message(camera_info))
    assert optics.fov == pytest.approx(expected_fov_deg)
