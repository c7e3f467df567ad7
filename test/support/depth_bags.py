"""Bags of an RGB-D camera."""

import numpy as np
from bags import RECEIVE_DELAY_NS, START_STAMP_NS

from flow_recognition.frames.bags.bag_writer import create_bag
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.publishing.bag_sink import get_type_store, make_bag_message
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message

FOCAL_LENGTH_PX = 300.0
DEPTH_TOPIC = "/eye/aligned_depth/image_raw"


def make_calibration(size):
    width, height = size
    return CameraCalibration(
        *size, k=(FOCAL_LENGTH_PX, 0, (width - 1) / 2, 0, FOCAL_LENGTH_PX, (height - 1) / 2, 0, 0, 1)
    )


def make_flat_depth(frame, millimetres=2000):
    """Return a frontal plane at half the resolution of `frame`."""
    return np.full(np.floor_divide(frame.image.shape, 2), millimetres, np.uint16)


def write_rgbd_bag(path, frames, make_depth=make_flat_depth, depth_frame_id="eye", depth_offset_s=0.0, has_info=True):
    """Write images, ``camera_info`` and depth. `make_depth` returns a frame's 16UC1 pixels. Return `path`."""
    store = get_type_store()
    connections = {}
    with create_bag(path) as writer:
        for frame in frames:
            stamp_ns = START_STAMP_NS + round(frame.time * SECOND_NS)
            header = make_header_message(make_bag_message, stamp_ns, "eye")
            depth_stamp_ns = stamp_ns + round(depth_offset_s * SECOND_NS)
            depth_header = make_header_message(make_bag_message, depth_stamp_ns, depth_frame_id)
            messages = {
                "/eye/image_raw": make_image_message(make_bag_message, header, frame.image, "mono8"),
                DEPTH_TOPIC: make_image_message(make_bag_message, depth_header, make_depth(frame), "16UC1"),
            }
            if has_info:
                calibration = make_calibration(frame.size)
                messages["/eye/camera_info"] = make_camera_info_message(
                    make_bag_message, header, frame.size, calibration
                )
            for topic, message in messages.items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                data = store.serialize_cdr(message, message.__msgtype__)
                writer.write(connections[topic], stamp_ns + RECEIVE_DELAY_NS, data)
    return path
