"""Bearings in 2D detections, 3D detections, and the TF frames of tracks."""

import math
from collections.abc import Mapping

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.measurement import Position
from flow_recognition.messages.detections import read_box
from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.geometry import make_pose_message, make_vector_message

_UNKNOWN_ANGLE_VARIANCE_RAD2 = math.pi**2 / 3
"""Of a uniformly distributed angle. Zero would claim that the identity orientation is exact."""


def set_bearings(factory: MessageFactory, message: Message, camera: CameraModel) -> None:
    """Orient the pose of every result of a `Detection2DArray` so that its x axis points at the box's centre.

    The position stays zero, which is the camera. An identity orientation, whose x axis is outside every field of view,
    therefore means that there is no bearing.
    """
    for detection in message.detections:
        x, y, z, w = compute_bearing_quaternion(camera.compute_box_ray(read_box(detection)))
        for result in detection.results:
            result.pose.pose.orientation = factory("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w)


def compute_bearing_quaternion(ray: Float64Array) -> list[float]:
    """Return the rotation (x, y, z, w) in the optical frame that has x along `ray`, and z upwards in the image."""
    right, down, forward = ray.tolist()
    half_yaw = math.atan2(-right, forward) / 2
    half_pitch = math.atan2(down, math.hypot(right, forward)) / 2
    # Yaw and pitch in the body frame of REP 103, premultiplied by that frame's rotation (0.5, -0.5, 0.5, 0.5).
    x = -math.sin(half_yaw) * math.sin(half_pitch)
    y = math.cos(half_yaw) * math.sin(half_pitch)
    z = math.sin(half_yaw) * math.cos(half_pitch)
    w = math.cos(half_yaw) * math.cos(half_pitch)
    return [(w + x - y - z) / 2, (-w + x + y - z) / 2, (w + x + y + z) / 2, (w - x + y - z) / 2]


def make_detections_3d_message(factory: MessageFactory, message: Message, positions: Mapping[int, Position]) -> Message:
    """Return the `Detection3DArray` of those detections of a `Detection2DArray` whose ids are in `positions`."""
    detections = []
    for detection in message.detections:
        position = positions.get(int(detection.id))
        if position:
            detections.append(_make_detection_3d_message(factory, detection, position))
    return factory("vision_msgs/msg/Detection3DArray", header=message.header, detections=detections)


def make_track_frames_message(factory: MessageFactory, header: Message, message: Message, frame_prefix: str) -> Message:
    """Return a `TFMessage` with the frame `frame_prefix` + id at every detection of a `Detection3DArray`."""
    transforms = []
    for detection in message.detections:
        pose = detection.bbox.center
        translation = make_vector_message(factory, pose.position.x, pose.position.y, pose.position.z)
        transform = factory("geometry_msgs/msg/Transform", translation=translation, rotation=pose.orientation)
        child_frame_id = frame_prefix + detection.id
        transforms.append(
            factory(
                "geometry_msgs/msg/TransformStamped", header=header, child_frame_id=child_frame_id, transform=transform
            )
        )
    return factory("tf2_msgs/msg/TFMessage", transforms=transforms)


def _make_detection_3d_message(factory: MessageFactory, detection: Message, position: Position) -> Message:
    covariance = _UNKNOWN_ANGLE_VARIANCE_RAD2 * np.eye(6)
    covariance[:3, :3] = position.covariance
    centre = make_pose_message(factory, *position.point)
    pose = factory("geometry_msgs/msg/PoseWithCovariance", pose=centre, covariance=covariance.ravel())
    results = [
        factory("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=result.hypothesis, pose=pose)
        for result in detection.results
    ]
    bbox = factory("vision_msgs/msg/BoundingBox3D", center=centre, size=make_vector_message(factory, *position.size))
    return factory("vision_msgs/msg/Detection3D", header=detection.header, results=results, bbox=bbox, id=detection.id)
