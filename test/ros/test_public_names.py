"""The parameters, topics, services and diagnostics keys that the manual shows, checked against the running nodes."""

from dataclasses import replace
from importlib import import_module

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import ListParameters
from rclpy.qos import DurabilityPolicy, QoSProfile
from release_fixtures import EVENT_CLIP, OBJECT_MODEL
from sensor_msgs.msg import Image
from work_cell import WorkCell

from flow_recognition import FlowSettings, load_object_model, save_object_model

PARAMETERS = {
    "camera_node": "source frame_id loop speed subscribers follow topic folder_rate grayscale",
    "flow_node": "cells noise max_gap queue autostart",
    "tracker_node": "model prior_lifetime samples subjects birth_share places lag threshold seed silence queue "
    "autostart prior_class start_threshold enabled_labels label_thresholds show_samples show_arrows",
    "recognizer_node": "model fov distance silence queue autostart",
    "trainer_node": "rig folder model patience object_name mode trial step stop_topic stop_timeout",
    "recorder_node": "label clip_directory model repetitions countdown kind duration likelihood fov distance",
    "sim_rig_node": "rig mesh time_factor joint_rate frame_rate sparing fov width height "
    "speed_scaling protective_stop active",
}
# Names are relative to the namespace, and grouped by type.
PUBLISHERS = {
    "camera_node": {"sensor_msgs/msg/Image": "image_raw", "sensor_msgs/msg/CameraInfo": "camera_info"},
    "flow_node": {"sensor_msgs/msg/Image": "flow motion_mask flow/appearance flow/image"},
    "tracker_node": {
        "vision_msgs/msg/Detection2DArray": "events events/started events/aborted tracks",
        "vision_msgs/msg/Detection3DArray": "events_3d tracks_3d",
        "vision_msgs/msg/Classification": "events/posterior",
        "sensor_msgs/msg/PointCloud2": "tracks/state particles events/plane",
        "visualization_msgs/msg/MarkerArray": "events/markers",
        "sensor_msgs/msg/Image": "events/image",
    },
    "recognizer_node": {
        "vision_msgs/msg/Detection2DArray": "objects",
        "vision_msgs/msg/Detection3DArray": "objects_3d",
        "vision_msgs/msg/Classification": "objects/posterior",
        "sensor_msgs/msg/PointCloud2": "objects/plane",
        "visualization_msgs/msg/MarkerArray": "objects/markers",
        "sensor_msgs/msg/Image": "objects/image",
    },
    "trainer_node": {
        "diagnostic_msgs/msg/DiagnosticStatus": "trainer_node/progress",
        "vision_msgs/msg/Classification": "trainer_node/posterior trainer_node/result",
        "visualization_msgs/msg/MarkerArray": "viewsphere/markers preview/markers",
    },
    "recorder_node": {
        "diagnostic_msgs/msg/DiagnosticStatus": "recorder_node/progress",
        "vision_msgs/msg/Classification": "recorder_node/result",
    },
    "sim_rig_node": {
        "sensor_msgs/msg/JointState": "joint_states",
        "sensor_msgs/msg/Image": "wrist/image_raw",
        "sensor_msgs/msg/CameraInfo": "wrist/camera_info",
        "std_msgs/msg/String": "robot_description",
        "rosgraph_msgs/msg/Clock": "clock",
        "control_msgs/msg/JointTrajectoryControllerState": "arm_controller/controller_state",
    },
}
SUBSCRIPTIONS = {
    "flow_node": {"sensor_msgs/msg/Image": "image_raw"},
    "tracker_node": {
        "sensor_msgs/msg/Image": "flow motion_mask flow/appearance image_raw depth_image",
        "sensor_msgs/msg/CameraInfo": "camera_info",
        "vision_msgs/msg/Detection2DArray": "position_prior",
    },
    "recognizer_node": {
        "sensor_msgs/msg/Image": "flow motion_mask image_raw depth_image",
        "sensor_msgs/msg/CameraInfo": "camera_info",
    },
    "trainer_node": {
        "sensor_msgs/msg/JointState": "joint_states",
        "sensor_msgs/msg/Image": "wrist/image_raw",
        "sensor_msgs/msg/CameraInfo": "wrist/camera_info",
        "std_msgs/msg/String": "robot_description",
        "control_msgs/msg/JointTrajectoryControllerState": "arm_controller/controller_state",
    },
}
SERVICES = {
    "recognizer_node": {"std_srvs/srv/Trigger": "recognizer_node/reset"},
    "recorder_node": {
        "std_srvs/srv/Trigger": "recorder_node/record_event recorder_node/record_object recorder_node/cancel",
    },
    "trainer_node": {
        "std_srvs/srv/Trigger": "trainer_node/start trainer_node/identify trainer_node/step trainer_node/cancel",
        "rcl_interfaces/srv/SetParametersAtomically": "trainer_node/teach",
    },
}
FRAME_DIAGNOSTICS_KEYS = {"rate (Hz)", "delay (ms)", "longest delay (ms)", "age (ms)", "handled", "dropped", "refused"}
DIAGNOSTICS_KEYS = {
    "flow_node": FRAME_DIAGNOSTICS_KEYS,
    "recognizer_node": FRAME_DIAGNOSTICS_KEYS,
    "tracker_node": FRAME_DIAGNOSTICS_KEYS | {"tracks", "samples", "effective sample size", "effort"},
    "trainer_node": {"session", "running", "sweeps done", "sweeps total"},
}
PROGRESS_KEYS = {"session", "state", "done", "total"}


def wait_for_names(ros, list_names, expected_names):
    """Wait until discovery has delivered all `expected_names`. A timeout reports the missing ones."""
    try:
        ros.wait_until(lambda: expected_names <= list_names())
    except AssertionError as error:
        raise AssertionError(f"missing: {expected_names - list_names()}") from error


def wait_for_endpoints(ros, query_graph, node_name, names_by_type):
    """Wait until `query_graph` lists each name of the node with its type."""

    def list_endpoints():
        return {(name, types[0]) for name, types in query_graph(node_name, ros.namespace)}

    expected_endpoints = set()
    for type_name, names in names_by_type.items():
        expected_endpoints |= {(f"{ros.namespace}/{name}", type_name) for name in names.split()}
    wait_for_names(ros, list_endpoints, expected_endpoints)


def test_topic_source_has_documented_module_path():
    assert callable(import_module("flow_recognition.ros.topic_source").TopicSource)


@pytest.mark.slow
def test_nodes_have_documented_names(ros, tmp_path):
    rig_file = WorkCell(ros, tmp_path).rig_file
    object_model_file = tmp_path / "default_flow.npz"
    save_object_model(replace(load_object_model(OBJECT_MODEL), flow=FlowSettings()), object_model_file)
    ros.start_node("camera_node", source=EVENT_CLIP, loop="true")
    ros.start_node("flow_node")
    ros.start_node("tracker_node")
    ros.start_node("recognizer_node", model=object_model_file)
    ros.start_node("trainer_node", rig=rig_file, folder=tmp_path / "objects", model=tmp_path / "objects.npz")
    ros.start_node("recorder_node")
    ros.start_node("sim_rig_node", rig=rig_file, joint_rate=10, frame_rate=1)
    for overlay_topic in ("events/image", "objects/image"):  # The nodes subscribe to image_raw only for these.
        ros.collect_messages(Image, overlay_topic)
    diagnostics = ros.collect_messages(DiagnosticArray, "/diagnostics")
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    progress = ros.collect_messages(DiagnosticStatus, "trainer_node/progress", latched)

    def list_diagnostics_keys():
        statuses = [status for array in diagnostics for status in array.status]
        return {(status.name, value.key) for status in statuses for value in status.values}

    for node_name, names in PARAMETERS.items():
        response = ros.call_service(ListParameters, f"{node_name}/list_parameters")
        assert set(names.split()) - set(response.result.names) == set(), node_name
    expected_nodes = {(node_name, ros.namespace) for node_name in PARAMETERS}
    wait_for_names(ros, lambda: set(ros.node.get_node_names_and_namespaces()), expected_nodes)
    for query_graph, endpoints_by_node in [
        (ros.node.get_publisher_names_and_types_by_node, PUBLISHERS),
        (ros.node.get_subscriber_names_and_types_by_node, SUBSCRIPTIONS),
        (ros.node.get_service_names_and_types_by_node, SERVICES),
    ]:
        for node_name, names_by_type in endpoints_by_node.items():
            wait_for_endpoints(ros, query_graph, node_name, names_by_type)
    for node_name, keys in DIAGNOSTICS_KEYS.items():
        wait_for_names(ros, list_diagnostics_keys, {(f"{ros.namespace}/{node_name}", key) for key in keys})
    wait_for_names(ros, lambda: {value.key for status in progress for value in status.values}, PROGRESS_KEYS)
