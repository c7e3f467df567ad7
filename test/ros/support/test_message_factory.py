import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message

from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.messages.images import make_camera_info_message, make_image_message
from flow_recognition.messages.publishing import bag_sink as stored_types
from flow_recognition.messages.timestamps import make_header_message
from flow_recognition.ros.support.publisher_sink import make_ros_message

PIXELS = np.arange(36, dtype=np.uint8).reshape(3, 4, 3)


@pytest.mark.parametrize(
    ("create_message", "arguments"), [(make_image_message, (PIXELS, "rgb8")), (make_camera_info_message, ((4, 3),))]
)
def test_ros_and_bag_message_factories_serialize_to_equal_messages(create_message, arguments):
    stamp_ns = 10**18 + 1
    ros_header = make_header_message(make_ros_message, stamp_ns, "camera")
    ros_message = create_message(make_ros_message, ros_header, *arguments)
    bag_header = make_header_message(stored_types.make_bag_message, stamp_ns, "camera")
    bag_message = create_message(stored_types.make_bag_message, bag_header, *arguments)

    ros_bytes = serialize_message(ros_message)
    bag_bytes = bytes(stored_types.get_type_store().serialize_cdr(bag_message, bag_message.__msgtype__))
    assert deserialize_message(ros_bytes, type(ros_message)) == ros_message
    assert deserialize_message(bag_bytes, type(ros_message)) == ros_message


def test_calibration_round_trips_through_camera_info():
    matrices = (tuple(np.arange(element_count) + 0.5 * element_count) for element_count in (5, 9, 9, 12))
    calibration = CameraCalibration(640, 480, "plumb_bob", *matrices, (2, 3), (4, 5, 6, 7), True)
    camera_info = make_camera_info_message(
        make_ros_message, make_header_message(make_ros_message, 1, "camera"), (3, 2), calibration
    )
    deserialized_info = deserialize_message(serialize_message(camera_info), type(camera_info))
    assert CameraCalibration.from_message(deserialized_info) == calibration
