"""Write and read bags, and encode video packets, for tests."""

import math
from collections import defaultdict
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from rosbags.rosbag2 import Reader

from flow_recognition.frames.bags.bag_writer import create_bag
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.publishing.bag_sink import get_type_store, make_bag_message
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message

START_STAMP_NS = 1_700_000_000 * SECOND_NS
RECEIVE_DELAY_NS = 7_000_001  # From an image's stamp to its receive time.


def write_camera_bag(path, frames, fov=None):
    """Write ``/eye/image_raw`` in the frame "eye", and ``/eye/camera_info`` if `fov` is given. Return `path`."""
    store = get_type_store()
    connections = {}
    with create_bag(path) as writer:
        for frame in frames:
            stamp_ns = START_STAMP_NS + round(frame.time * SECOND_NS)
            header = make_header_message(make_bag_message, stamp_ns, "eye")
            messages = {"/eye/image_raw": make_image_message(make_bag_message, header, frame.image, "mono8")}
            if fov:
                focal_length_px = frame.size[1] / 2 / math.tan(math.radians(fov) / 2)
                calibration = CameraCalibration(*frame.size, k=(focal_length_px, 0, 0, 0, focal_length_px, 0, 0, 0, 1))
                messages["/eye/camera_info"] = make_camera_info_message(
                    make_bag_message, header, frame.size, calibration
                )
            for topic, message in messages.items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                data = store.serialize_cdr(message, message.__msgtype__)
                writer.write(connections[topic], stamp_ns + RECEIVE_DELAY_NS, data)
    return path


def read_bag_messages(path, read=None):
    """Return pairs of receive time and message by topic. `read` deserializes bytes, given their type's name."""
    deserialize = read or get_type_store().deserialize_cdr
    messages_by_topic = defaultdict(list)
    with Reader(Path(path)) as reader:
        for connection, receive_time_ns, data in reader.messages():
            message = deserialize(bytes(data), connection.msgtype)
            messages_by_topic[connection.topic].append((receive_time_ns, message))
    return messages_by_topic


def create_moving_images(count):
    """Return 64x48 images of a smooth texture, which spans the grey levels and moves by one pixel per image."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((48, 64 + count)), (0, 0), 3)
    texture = (128 + 50 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    return [texture[:, offset : offset + 64].copy() for offset in range(count)]


def encode_video(images, encoder_name, has_b_frames=False):
    """Return the Annex B packets of `images`, with a keyframe every 10 frames."""
    encoder = av.CodecContext.create(encoder_name, "w")
    encoder.height, encoder.width = images[0].shape
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 25)
    encoder.thread_count = 1
    latency_options = {} if has_b_frames else {"tune": "zerolatency"}
    x265_options = {"x265-params": "log-level=none:pools=none"} if encoder_name == "libx265" else {}
    encoder.options = {"crf": "10", "g": "10", **latency_options, **x265_options}
    packets = []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "gray").reformat(format="yuv420p")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    return [bytes(packet) for packet in packets]
