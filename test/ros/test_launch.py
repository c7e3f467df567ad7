"""The launch files and their parameter files, against the real nodes."""

import json
import posixpath
from dataclasses import is_dataclass, replace
from fnmatch import fnmatch
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import yaml
from bags import START_STAMP_NS, create_moving_images, write_camera_bag
from launch_files import ROOT, evaluate_launch_file
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from ros_harness import deduplicate_by_stamp
from sensor_msgs.msg import Image, JointState
from vision_msgs.msg import Classification, Detection2DArray

from flow_recognition import Frame, settings
from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns

RIG = ROOT / "flow_recognition/teaching/rigs/demo.yaml"
REQUIRED_ARGUMENTS = {"events": {}, "objects": {}, "teaching": {}, "replay": {"bag": "a"}, "demo": {}}
DEFAULT_REMAPPINGS = {topic: topic for topic in ("image_raw", "camera_info", "depth_image", "position_prior")}
LIFECYCLE_NODES = ("flow_node", "tracker_node", "recognizer_node")


def read_sections(file):
    return {pattern: section["ros__parameters"] for pattern, section in yaml.safe_load(file.read_text()).items()}


def is_settings_class(value):
    return is_dataclass(value) and issubclass(value, settings.Settings)


def write_parameter_file(directory, sections):
    contents = {pattern: {"ros__parameters": parameters} for pattern, parameters in sections.items()}
    (directory / "custom.yaml").write_text(yaml.safe_dump(contents))
    return directory / "custom.yaml"


def get_parameters(ros, node, *names):
    values = ros.call_service(GetParameters, f"{node.full_name}/get_parameters", names=names).values
    return [parameter_value_to_python(value) for value in values]


def start_launched_nodes(ros, directory, nodes):
    """Start the nodes as launch would, and check that a node has every parameter and topic that it is given."""
    for node in nodes.values():
        ros.namespace = node.namespace
        ros.start_node(node.executable, *node.build_ros_arguments(directory))
    for node in nodes.values():
        # Identity remappings have no effect, and the nodes use TF only while they have something to draw.
        targets = [target for source, target in node.remappings.items() if source not in (target, "/tf", "/tf_static")]
        topics = {posixpath.join(node.namespace, topic) for topic in targets}
        ros.wait_until(lambda node=node, topics=topics: topics <= list_topics(ros, node))
        parameter_names = {name for name in node.parameters if not name.startswith("unset.")}
        parameter_names |= {
            name for file in node.files for name in read_sections(file).get(f"/**/{node.executable}", ())
        }
        assert parameter_names <= set(
            ros.call_service(ListParameters, f"{node.full_name}/list_parameters").result.names
        )


def list_topics(ros, node):
    name = (node.executable, node.namespace)
    if name not in ros.node.get_node_names_and_namespaces():
        return set()
    published = ros.node.get_publisher_names_and_types_by_node(*name)
    return {topic for topic, _ in published + ros.node.get_subscriber_names_and_types_by_node(*name)}


def test_every_launch_file_is_tested():
    assert {path.name for path in ROOT.glob("launch/*.*")} == {f"{name}.launch.xml" for name in REQUIRED_ARGUMENTS}


@pytest.mark.parametrize("name", REQUIRED_ARGUMENTS)
def test_common_arguments_reach_every_node(name):
    common_arguments = {
        "namespace": "left",
        "params_file": "custom.yaml",
        "use_sim_time": "true",
        "rviz": "true",
        "model": "1",
        "log_level": "warn",
    }
    launched = evaluate_launch_file(name, **REQUIRED_ARGUMENTS[name], **common_arguments)
    assert {*common_arguments, "image_topic", "respawn"} <= launched.declared
    for node in launched.nodes.values():
        assert (node.namespace, node.parameters["use_sim_time"]) == ("/left", True)
        assert node.ros_arguments == ["--log-level", "warn"]
    rviz = launched.nodes.pop("rviz2")
    assert Path(rviz.arguments[1]).is_file()
    assert rviz.arguments[2:] == ["-f", "base_link" if name == "teaching" else "left/flow_view"]
    for node in launched.nodes.values():
        assert entry_points(group="console_scripts")[node.executable].module.startswith(f"{node.package}.")
        assert node.files == [Path("custom.yaml")]
        assert node.parameters.get("model") == (None if node.executable in ("flow_node", "camera_node") else "1")


@pytest.mark.parametrize("name", ["events", "objects", "teaching", "replay"])
def test_defaults_do_not_override_parameter_file(name):
    for node in evaluate_launch_file(name, **REQUIRED_ARGUMENTS[name]).nodes.values():
        assert {key for key in node.parameters if not key.startswith("unset.")} <= {"source", "follow"}


@pytest.mark.parametrize(
    ("images", "info"),
    [
        ("image_raw", "camera_info"),
        ("/head/color/image_rect", "/head/color/camera_info"),
        ("head/image_raw/compressed", "head/camera_info"),
    ],
)
def test_camera_info_topic_follows_image_topic(images, info):
    fixed = evaluate_launch_file("teaching", image_topic=images).nodes
    wrist = evaluate_launch_file("teaching", wrist_image_topic=images).nodes
    assert fixed["recognizer_node"].remappings == DEFAULT_REMAPPINGS | {"image_raw": images, "camera_info": info}
    assert all(source == target for source, target in fixed["trainer_node"].remappings.items())
    assert wrist["trainer_node"].remappings.items() >= {"wrist/image_raw": images, "wrist/camera_info": info}.items()
    assert wrist["flow_node"].remappings == {"image_raw": "image_raw"}


@pytest.mark.parametrize(("name", "recognizer"), [("events", "tracker_node"), ("objects", "recognizer_node")])
def test_flow_and_recognition_launch_separately(name, recognizer):
    assert set(evaluate_launch_file(name, recognize="false").nodes) == {"flow_node"}
    assert set(evaluate_launch_file(name, flow="false").nodes) == {recognizer}


@pytest.mark.parametrize("name", REQUIRED_ARGUMENTS)
def test_node_exit_ends_launch_by_default(name):
    for node in evaluate_launch_file(name, **REQUIRED_ARGUMENTS[name], sim="true").nodes.values():
        assert node.package == "rviz2" or node.exit_policy == {"on_exit": "shutdown"}


@pytest.mark.parametrize("name", REQUIRED_ARGUMENTS)
def test_respawn_is_bounded_and_changes_only_exit_policy_of_lifecycle_nodes(name):
    arguments = REQUIRED_ARGUMENTS[name] | {"sim": "true", "recognize": "true"}
    expected_nodes = evaluate_launch_file(name, **arguments).nodes
    respawn_policy = {"respawn": "true", "respawn_delay": "2.0", "respawn_max_retries": "5"}
    for executable in expected_nodes.keys() & LIFECYCLE_NODES:
        expected_nodes[executable] = replace(expected_nodes[executable], exit_policy=respawn_policy)
    assert evaluate_launch_file(name, **arguments, respawn="true").nodes == expected_nodes


@pytest.mark.parametrize("name", REQUIRED_ARGUMENTS)
def test_autostart_reaches_only_lifecycle_nodes(name):
    for node in evaluate_launch_file(name, **REQUIRED_ARGUMENTS[name], autostart="false").nodes.values():
        assert node.parameters.get("autostart") is (False if node.executable in LIFECYCLE_NODES else None)


@pytest.mark.parametrize(("name", "recognizer"), [("events", "tracker_node"), ("objects", "recognizer_node")])
def test_optional_inputs_are_remapped(name, recognizer):
    node = evaluate_launch_file(name, depth_topic="/head/depth", prior_topic="/people").nodes[recognizer]
    assert node.remappings == DEFAULT_REMAPPINGS | {"depth_image": "/head/depth", "position_prior": "/people"}


@pytest.mark.parametrize("name", ["events", "objects"])
def test_recorder_shares_camera_and_model(name):
    recorder = evaluate_launch_file(name, recorder="true", model="a.npz", image_topic="/head/image").nodes[
        "recorder_node"
    ]
    assert recorder.parameters["model"] == "a.npz"
    assert recorder.remappings == {"image_raw": "/head/image", "camera_info": "/head/camera_info"}


def test_stop_topic_reaches_trainer():
    trainer = evaluate_launch_file("teaching", stop_topic="/cell/stop").nodes["trainer_node"]
    assert trainer.parameters["stop_topic"] == "/cell/stop"


@pytest.mark.parametrize(("sim", "expected_topics"), [("true", ("tf", "tf_static")), ("false", ("/tf", "/tf_static"))])
def test_only_simulated_arm_has_separate_tf_topics(sim, expected_topics):
    for node in evaluate_launch_file("teaching", sim=sim, rviz="true", recognize="false").nodes.values():
        assert (node.remappings["/tf"], node.remappings["/tf_static"]) == expected_topics


@pytest.mark.parametrize("suffix", ["", "/compressed"])
def test_rviz_displays_wrist_topic_with_matching_transport(suffix):
    rviz = evaluate_launch_file("teaching", rviz="true", wrist_image_topic=f"/hand/image{suffix}").nodes["rviz2"]
    displays = yaml.safe_load(Path(rviz.arguments[1]).read_text())["Visualization Manager"]["Displays"]
    [topic] = [display["Topic"]["Value"] for display in displays if display["Class"].endswith("/Image")]
    assert topic == f"wrist/image_raw{suffix}"
    assert rviz.remappings[topic] == f"/hand/image{suffix}"
    assert rviz.remappings["wrist/image_raw"] == "/hand/image"


def test_teaching_rviz_configs_differ_only_in_transport():
    raw_text = (ROOT / "config/teaching.rviz").read_text()
    compressed_text = (ROOT / "config/teaching_compressed.rviz").read_text()
    assert yaml.safe_load(compressed_text.replace("/compressed", "")) == yaml.safe_load(raw_text)


def test_demo_and_simulated_arm_are_restricted_to_localhost():
    localhost_environment = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": None,
        "ROS_DISCOVERY_SERVER": None,
    }
    assert all(node.environment == localhost_environment for node in evaluate_launch_file("demo").nodes.values())
    for node in evaluate_launch_file("teaching", sim="true", namespace="/", rviz="true").nodes.values():
        assert (node.environment, node.namespace) == (localhost_environment, "/sim")
    real = evaluate_launch_file("teaching").nodes
    assert "sim_rig_node" not in real
    assert not real["trainer_node"].environment


@pytest.mark.parametrize("name", ["events", "objects", "teaching"])
def test_parameter_file_lists_defaults(name):
    settings_classes = [value for value in vars(settings).values() if is_settings_class(value)]
    defaults = {item for settings_class in settings_classes for item in vars(settings_class()).items()}
    nodes = evaluate_launch_file(name, sim="true", recognize="true").nodes.values()
    for pattern, parameters in read_sections(ROOT / "config" / f"{name}.yaml").items():
        assert any(fnmatch(f"/robot{node.full_name}", pattern) for node in nodes)
        assert pattern == "/**/sim/*" or set(parameters.items()) <= defaults


def test_only_given_arguments_override_parameter_file(ros, tmp_path, demo_model):
    sections = read_sections(ROOT / "config/events.yaml") | {"/**": {"use_sim_time": True}}
    sections["/**/tracker_node"] |= {"model": "absent.npz", "lag": 0.5}
    file = write_parameter_file(tmp_path, sections)
    nodes = evaluate_launch_file(
        "events", namespace=ros.namespace, params_file=file, model=demo_model, image_topic="eye/image"
    ).nodes
    ros.collect_messages(Image, "events/image")  # Only then does the tracker subscribe to the images.
    del nodes["tracker_node"].remappings["camera_info"]  # That is for recognizer_node, which shares the element.
    start_launched_nodes(ros, tmp_path, nodes)
    values = get_parameters(ros, nodes["tracker_node"], "model", "lag", "use_sim_time")
    assert values == [str(demo_model), 0.5, True]


@pytest.mark.slow
def test_flow_node_publishes_topics_of_foxglove_nodes_tab(ros, tmp_path):
    panels = json.loads((ROOT / "config/foxglove.json").read_text())["configById"]
    expected_topics = {
        ros.namespace + panels["Image!flow"]["imageMode"]["imageTopic"],
        panels["DiagnosticSummary!nodes"]["topicToRender"],
        panels["RosOut!nodes"]["topicToRender"],
    }
    nodes = evaluate_launch_file("events", namespace=ros.namespace, recognize="false").nodes
    start_launched_nodes(ros, tmp_path, nodes)
    ros.wait_until(lambda: expected_topics <= list_topics(ros, nodes["flow_node"]))


def test_replay_recognizes_object(ros, tmp_path, cutouts):
    sections = read_sections(ROOT / "config/replay.yaml") | {"/**/flow_node": {"cells": 12_000}}
    file = write_parameter_file(tmp_path, sections)
    arguments = {"bag": cutouts.clip, "model": cutouts.model, "params_file": file, "speed": 2, "loop": "true"}
    objects = ros.collect_messages(Detection2DArray, "objects")
    ros.collect_messages(Image, "objects/image")
    start_launched_nodes(
        ros, tmp_path, evaluate_launch_file("replay", namespace=ros.namespace, kind="objects", **arguments).nodes
    )

    def list_labels():
        return [detection.results[0].hypothesis.class_id for message in objects for detection in message.detections]

    ros.wait_until(lambda: cutouts.name in list_labels())


@pytest.mark.slow
def test_replay_results_carry_bag_headers_before_camera_exits(ros, tmp_path, demo_model):
    frames = [Frame(image, index / 25) for index, image in enumerate(create_moving_images(10))]
    bag = write_camera_bag(tmp_path / "bag", frames)
    nodes = evaluate_launch_file("replay", namespace=ros.namespace, bag=bag, model=demo_model).nodes
    posteriors = ros.collect_messages(Classification, "events/posterior")
    processes = {name: ros.start_node(name, *node.build_ros_arguments(tmp_path)) for name, node in nodes.items()}
    assert ros.wait_for_exit(processes["camera_node"]) == 0

    headers = [posterior.header for posterior in deduplicate_by_stamp(posteriors)]
    expected_stamps_ns = [START_STAMP_NS + round(frame.time * SECOND_NS) for frame in frames]
    assert [convert_stamp_to_ns(header.stamp) for header in headers] == expected_stamps_ns
    assert {header.frame_id for header in headers} == {"eye"}


def test_teaching_launch_does_not_move_arm(ros, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = {"rig": RIG, "object_name": "007", "wrist_image_topic": "hand/image", "image_topic": "eye/image"}
    nodes = evaluate_launch_file("teaching", namespace=ros.namespace, sim="true", recognize="true", **arguments).nodes
    states = ros.collect_messages(JointState, "sim/joint_states")
    del nodes["recognizer_node"].remappings["image_raw"]  # It has no model yet, and so nothing to draw.
    start_launched_nodes(ros, tmp_path, nodes)
    min_state_count = len(states) + 100
    ros.wait_until(lambda: len(states) > min_state_count)
    assert len({tuple(state.position) for state in states}) == 1
    assert get_parameters(ros, nodes["trainer_node"], "object_name", "model") == ["007", "sim_objects.npz"]
    assert get_parameters(ros, nodes["recognizer_node"], "model") == ["sim_objects.npz"]
