"""The message factory protocol, with which this package creates ROS messages without importing ROS."""

from typing import Any, Protocol

type Message = Any

LARGE_MESSAGE_BYTES = 500_000
"""With Fast DDS's default settings, messages much larger than this are delayed or dropped."""


class MessageFactory(Protocol):
    """Creates a message from a type name, such as `sensor_msgs/msg/Image`, and its fields.

    Nodes use `make_ros_message`, and bag writers use `make_bag_message`. To be compatible with both, pass every field,
    scalars as Python's built-in types, and numeric sequences as flat NumPy arrays.
    """

    def __call__(self, type_name: str, /, **fields: Any) -> Message: ...
