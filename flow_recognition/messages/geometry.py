"""Constructors of `geometry_msgs` messages."""

from flow_recognition.messages.factory import Message, MessageFactory


def make_point_message(factory: MessageFactory, x: float, y: float, z: float = 0.0) -> Message:
    """Return a `Point`."""
    return factory("geometry_msgs/msg/Point", x=float(x), y=float(y), z=float(z))


def make_vector_message(factory: MessageFactory, x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Message:
    """Return a `Vector3`."""
    return factory("geometry_msgs/msg/Vector3", x=float(x), y=float(y), z=float(z))


def make_pose_message(factory: MessageFactory, x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Message:
    """Return a `Pose` with the identity orientation."""
    position = make_point_message(factory, x, y, z)
    orientation = factory("geometry_msgs/msg/Quaternion", x=0.0, y=0.0, z=0.0, w=1.0)
    return factory("geometry_msgs/msg/Pose", position=position, orientation=orientation)
