"""The table of encodings, and the images that the nodes publish, against cv_bridge. `colcon test` runs this."""

import cv2
import numpy as np
import pytest
from cv_bridge import CvBridge
from cv_bridge.boost.cv_bridge_boost import cvtColor2
from sensor_msgs.msg import Image

from flow_recognition import open_source
from flow_recognition.frames.images.ros_encodings import decode_compressed_image, decode_raw_image

BRIDGE = CvBridge()
CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4, "bayer_rggb": 1, "bayer_bggr": 1, "bayer_gbrg": 1}


def make_noise_image(channels, dtype=np.uint8):
    return np.random.default_rng(channels).integers(0, np.iinfo(dtype).max + 1, (48, 66, channels), dtype).squeeze()


def decode_image(message):
    return decode_raw_image(
        message.encoding, message.width, message.height, message.step, message.is_bigendian, message.data
    )


@pytest.mark.parametrize("name", CHANNELS)
def test_8_bit_encodings_match_cv_bridge(name):
    message = BRIDGE.cv2_to_imgmsg(make_noise_image(CHANNELS[name]), f"{name}8")
    np.testing.assert_array_equal(decode_image(message), BRIDGE.imgmsg_to_cv2(message, "mono8"))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", CHANNELS)
def test_16_bit_encodings_match_cv_bridge(name, order):
    """PyPI's cv_bridge has conversions only under the 8-bit names, but they take either depth."""
    pixels = make_noise_image(CHANNELS[name], np.uint16)
    message = BRIDGE.cv2_to_imgmsg(pixels.astype(f"{order}u2"), f"{name}16")
    np.testing.assert_array_equal(decode_image(message), cvtColor2(pixels, f"{name}8", "mono8"))


def test_bayer_grbg_matches_rggb_shifted_by_one_column():
    """PyPI's cv_bridge misspells bayer_grbg8 in its table."""
    expected = BRIDGE.imgmsg_to_cv2(BRIDGE.cv2_to_imgmsg(make_noise_image(1), "bayer_rggb8"), "mono8")
    actual = decode_image(BRIDGE.cv2_to_imgmsg(make_noise_image(1)[:, 1:-1], "bayer_grbg8"))
    np.testing.assert_allclose(actual[:, 1:-1], expected[:, 2:-2], atol=1)


def test_yuv422_matches_cv_bridge():
    message = BRIDGE.cv2_to_imgmsg(make_noise_image(2))
    message.encoding = "yuv422"
    np.testing.assert_array_equal(decode_image(message), cvtColor2(make_noise_image(2), "yuv422", "mono8"))


@pytest.mark.parametrize("image_format", ["png", "jpg"])
def test_compressed_image_matches_cv_bridge(image_format):
    message = BRIDGE.cv2_to_compressed_imgmsg(cv2.GaussianBlur(make_noise_image(3), (0, 0), 1), image_format)
    expected = BRIDGE.compressed_imgmsg_to_cv2(message, "mono8")
    np.testing.assert_allclose(decode_compressed_image(message.format, message.data).astype(int), expected, atol=1)


def test_cv_bridge_reads_every_published_image(ros, demo_model, object_model, cutouts):
    colour_format = (np.uint8, (3,))
    formats = dict.fromkeys(["image_raw", "motion_mask"], (np.uint8, ())) | {"flow": (np.int16, (2,))}
    formats |= dict.fromkeys(["flow/image", "events/image", "objects/image"], colour_format)
    images = {topic: ros.collect_messages(Image, topic) for topic in formats}
    ros.start_node("flow_node")
    ros.start_node("recognizer_node", model=object_model)
    ros.start_node("tracker_node", model=demo_model)
    ros.start_node("camera_node", source=cutouts.clip, loop=True)
    ros.wait_until(lambda: all(len(messages) > 16 for messages in images.values()), timeout=300)
    for topic, (dtype, channels) in formats.items():
        for message in images[topic]:
            pixels = BRIDGE.imgmsg_to_cv2(message)
            assert (pixels.dtype, pixels.shape) == (dtype, (message.height, message.width, *channels))
    last_image = BRIDGE.imgmsg_to_cv2(images["image_raw"][-1], "mono8")
    assert any(np.array_equal(last_image, frame.image) for frame in open_source(cutouts.clip))
