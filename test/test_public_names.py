"""Every name that the manual documents keeps working. Names may be added, but never removed.

The lists are literal, so that a rename in the source cannot change them. ros/test_public_names.py has the names that
need running nodes.
"""

import ast
import json
import shutil
import zipfile
from dataclasses import fields
from importlib import import_module
from inspect import signature
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml
from command_line import invoke_command, parse_json_lines
from release_fixtures import EVENT_CLIP, EVENT_MODEL, OBJECT_CLIP, OBJECT_MODEL, SWEEP_DIRECTORY
from rosbags.highlevel import AnyReader
from typer.main import get_command

import flow_recognition
from flow_recognition import settings
from flow_recognition.cli.main import app
from flow_recognition.objects.geometry.sidecar import read_sidecar, write_sidecar
from flow_recognition.settings import PendantSettings, SessionSettings, SimRigSettings, TrainerSettings

ROOT = Path(__file__).resolve().parents[1]
DEMO_RIG = ROOT / "flow_recognition" / "teaching" / "rigs" / "demo.yaml"

API_NAMES = """
    InputError FlowSettings SourceSettings TrackerSettings TrainingSettings WorkSettings RecordingSettings Evaluation
    Score Frame Box open_source FlowEstimator Example read_labels read_prior train record EventModel load_model
    save_model detect detect_each watch evaluate Estimate Event Track EventTracker ObjectModel load_object_model
    save_object_model train_objects add_objects review_objects evaluate_objects recognize recognize_each observe Optics
    Answer TrackAnswer Belief ObjectRecognizer EventStart EventAbort ErrorCase record_object
"""
MODULE_MEMBERS = {  # Under flow_recognition. ros.topic_source needs ROS.
    "frames.sources": "open_source",
    "messages.flow": "read_flow",
    "views.evaluation_plot": "plot_evaluation",
    "flow.own_process": "dask_setup",
    "localization.source_localizer": "SourceLocalizer",
    "objects.recording.model_update": "update_object_model",
}
KEYWORDS = {
    "detect": "prior starts",
    "record_object": "name source directory settings model source_settings on_message on_status",
    "detect_each": "spread",
    "recognize_each": "spread",
    "train": "spread",
    "train_objects": "spread",
    "add_objects": "spread",
    "record": "tell",
    "Frame": "image time",
    "Optics": "fov distance",
}
RETURNED_ATTRIBUTES = {"train": "model notes", "record": "takes"}
ATTRIBUTES = {
    "Frame": "image time color bgr_image",
    "Box": "x y width height",
    "Example": "file label start end cyclic",
    "Event": "label start end box probability track person",
    "EventStart": "label start time box probability track person",
    "EventAbort": "label start time box probability track person",
    "ErrorCase": "kind clip label start end probability",
    "Track": "id label box phase rate amplitude probability posterior person",
    "Estimate": "events tracks probabilities none phases expected completions expected_flow samples "
    "started aborted notifications",
    "EventModel": "labels flow",
    "EventTracker": "update finish reconfigure pop_aborts",
    "FlowEstimator": "update",
    "Evaluation": "overall scores confusion errors",
    "Score": "takes found false_alarms precision recall f1",
    "Answer": "label probability frames objects",
    "TrackAnswer": "track label probability box",
    "Belief": "objects track box",
    "ObjectModel": "without",
    "ObjectRecognizer": "update",
}
SETTINGS_FIELDS = [
    (settings.SourceSettings, "topic folder_rate"),
    (settings.FlowSettings, "cells noise max_gap"),
    (settings.TrackerSettings, "samples subjects birth_share places lag threshold seed"),
    (settings.TrackerSettings, "start_threshold enabled_labels label_thresholds"),
    (settings.TrainingSettings, "likelihood mirror basis_flows misses seed"),
    (settings.ObjectTrainingSettings, "method"),
    (settings.OpticsSettings, "fov distance"),
    (settings.SweepSettings, "views frames distance fov width height"),
    (settings.CameraSettings, "source frame_id loop speed subscribers follow grayscale"),
    (settings.TrackerNodeSettings, "model prior_lifetime prior_class"),
    (settings.OverlaySettings, "show_samples show_arrows"),
    (settings.LifecycleSettings, "autostart"),
    (settings.RecorderNodeSettings, "label clip_directory model"),
    (settings.BoardSettings, "columns rows square_size dictionary"),
    (settings.HandEyeSettings, "image_topic joint_topic description_topic position_tolerance rotation_tolerance"),
    (settings.RecognizerNodeSettings, "model"),
    (settings.InputTimeoutSettings, "silence"),
    (settings.QueueSettings, "queue"),
    (flow_recognition.RecordingSettings, "repetitions countdown kind duration"),
    (flow_recognition.WorkSettings, "jobs cluster"),
    (TrainerSettings, "rig folder model patience stop_topic stop_timeout"),
    (SessionSettings, "object_name mode trial step"),
    (SimRigSettings, "rig mesh time_factor joint_rate frame_rate sparing fov width height"),
    (PendantSettings, "speed_scaling protective_stop active"),
]
SETTINGS_CHOICES = [
    (settings.TrainingSettings, "likelihood", "flow brightness"),
    (settings.ObjectTrainingSettings, "method", "fused silhouette eigenflow"),
    (flow_recognition.RecordingSettings, "kind", "auto one-shot cyclic"),
    (SessionSettings, "mode", "new resume extend replace"),
]

SOURCE_FLAGS = "--topic --folder-rate"
FLOW_FLAGS = "--cells --noise --max-gap"
TRACKER_FLAGS = (
    "--samples --subjects --birth-share --places --lag --threshold --seed "
    "--start-threshold --enabled-labels --label-thresholds"
)
OVERLAY_FLAGS = "--show-samples --no-show-samples --show-arrows --no-show-arrows"
BOARD_FLAGS = "--columns --rows --square-size --dictionary"
TRAINING_FLAGS = "--likelihood --mirror --no-mirror --basis-flows --misses --seed"
OPTICS_FLAGS = "--fov --distance"
EXECUTION_FLAGS = "--jobs --cluster"
COMMAND_FLAGS = {
    "": "--version",
    "record": f"-o --output --train --repetitions --countdown --kind {SOURCE_FLAGS} {TRAINING_FLAGS} "
    f"--object --duration {OPTICS_FLAGS}",
    "train-events": f"-o --output {TRAINING_FLAGS} {FLOW_FLAGS} {SOURCE_FLAGS} {EXECUTION_FLAGS}",
    "detect": f"--json --prior --overlay --plot --bag {SOURCE_FLAGS} {TRACKER_FLAGS} {EXECUTION_FLAGS} "
    f"--starts {OVERLAY_FLAGS}",
    "train-objects": f"-o --output --method {OPTICS_FLAGS} {FLOW_FLAGS} {SOURCE_FLAGS} {EXECUTION_FLAGS}",
    "add-objects": f"-o --output --replace {OPTICS_FLAGS} {SOURCE_FLAGS} {EXECUTION_FLAGS}",
    "remove-objects": "-o --output",
    "recognize": f"--json --overlay --plot --bag {OPTICS_FLAGS} {SOURCE_FLAGS} {EXECUTION_FLAGS}",
    "evaluate": f"--only --json --plot {SOURCE_FLAGS} {TRACKER_FLAGS} {OPTICS_FLAGS} {EXECUTION_FLAGS}",
    "inspect": "-o --output --label",
    "draw-board": f"-o --output {BOARD_FLAGS}",
    "calibrate": f"--urdf --write --json {BOARD_FLAGS} --image-topic --joint-topic --description-topic "
    "--position-tolerance --rotation-tolerance",
    "plan": "-o --output --urdf --json --animation",
    "teach": "--resume --extend --replace --trial --step --node",
    "simulate sweeps": f"-o --output --views --frames --distance --fov --width --height {EXECUTION_FLAGS}",
    "demo": "-o --output",
    "demo prepare": "",
    "demo teach": "-o --output --model --views --resume --rig --urdf",
}

COMMON_LAUNCH_ARGUMENTS = "model namespace params_file use_sim_time rviz rviz_config rviz_frame log_level respawn"
CAMERA_LAUNCH_ARGUMENTS = (
    f"{COMMON_LAUNCH_ARGUMENTS} image_topic camera_info_topic flow recognize depth_topic prior_topic autostart"
)
LAUNCH_ARGUMENTS = {
    "events": f"{CAMERA_LAUNCH_ARGUMENTS} recorder",
    "objects": f"{CAMERA_LAUNCH_ARGUMENTS} recorder",
    "replay": f"{COMMON_LAUNCH_ARGUMENTS} image_topic bag kind speed loop",
    "teaching": f"{CAMERA_LAUNCH_ARGUMENTS} rig wrist_image_topic wrist_camera_info_topic object_name sim mesh "
    "stop_topic",
    "demo": "folder namespace rviz",
}
VIEWER_CONFIGURATIONS = "events.rviz objects.rviz both.rviz teaching.rviz teaching_compressed.rviz foxglove.json"
EXAMPLE_FILES = "print_events.py call_and_stop.py behavior_tree.py"

EVENT_TOPICS = "/events /tracks /tracks/state /particles /events/posterior /events/markers /events/plane /events/image"
OBJECT_TOPICS = "/objects /objects/posterior /objects/markers /objects/plane /objects/image"
CLOUD_FIELDS = {
    "/particles": "x y z rgba model u v extent rate amplitude phase vx vy facing age origin fit weight id",
    "/tracks/state": "x y z u v id phase rate amplitude probability",
}

EVENT_KEYS = "source label start end x y width height probability track"
START_KEYS = "source label start time x y width height probability track status person"
ANSWER_KEYS = "source label probability frames objects"
ANSWER_OBJECT_KEYS = "track label probability x y width height"
SCORE_KEYS = "takes found false_alarms precision recall f1"
PLAN_KEYS = "views above_table planned coverage sweeps seconds left_out narrow suggestion"

ENVELOPE_KEYS = "kind version header"
EVENT_HEADER_KEYS = "likelihood motions aspect succession flow calibration unit layers start_calibration"
MOTION_KEYS = "label cyclic mirrors duration rate_spread extent box velocity examples explained"
EVENT_ARRAYS = "mask basis trajectory projection weights_0 biases_0 states vigours"
OBJECT_HEADER_KEYS = "method flow names counts"
OBJECT_ARRAYS = "views sizes directions clips"
SIDECAR_KEYS = "version stamps intrinsics poses volume view sweep table placement"
OPTIONAL_RIG_KEYS = """
    arm: {packages: [.], may_touch: [[bracket, camera]]}
    obstacles:
      - {name: post, cylinder_m: {diameter: 0.04, length: 1}, xyz_m: [-1.5, 0.6, 0.5], rpy_deg: [0, 10, 0]}
      - {sphere_m: {diameter: 0.03}, xyz_m: [-1.5, 0, 0.5], quaternion_xyzw: [0, 0, 0, 1]}
    turntable:
      action: turntable_controller/follow_joint_trajectory
      joint: turntable_joint
      diameter_m: 0.25
      range_deg: [-200, 200]
      velocity_deg_s: 180
      acceleration_deg_s2: 360
      home_deg: 0
    object: {centre_m: [0.5, 0, 0.1]}
    views: 4
    speed: 0.1
"""


def assert_has_names(actual_names, expected_names):
    """Assert that `actual_names` includes each of the space-separated `expected_names`."""
    assert set(expected_names.split()) - set(actual_names) == set()


def list_attributes(dataclass_or_class):
    return [*dir(dataclass_or_class), *getattr(dataclass_or_class, "__dataclass_fields__", ())]


def list_launch_arguments(launch_file):
    """Return the arguments that a launch file and its included files declare."""
    root = ElementTree.parse(launch_file).getroot()
    passed_arguments = {argument for include in root.iter("include") for argument in include}
    names = {argument.get("name") for argument in root.iter("arg") if argument not in passed_arguments}
    for include in root.iter("include"):
        (included_file,) = (ROOT / "launch").rglob(Path(include.get("file")).name)
        names |= list_launch_arguments(included_file)
    return names


def read_envelope(model_file):
    with zipfile.ZipFile(model_file) as archive:
        return json.loads(archive.read("envelope.json"))


def run_with_bag(command, model_file, clip, bag):
    """Return a command's JSON `records`, and the first message of each topic of its bag as `messages`."""
    records = parse_json_lines(invoke_command(command, model_file, clip, "--json", "--bag", bag))
    messages = {}
    with AnyReader([bag]) as reader:
        for connection, _, data in reader.messages():
            if connection.topic not in messages:
                messages[connection.topic] = reader.deserialize(data, connection.msgtype)
    return SimpleNamespace(records=records, messages=messages)


@pytest.fixture(scope="module")
def detection(tmp_path_factory):
    return run_with_bag("detect", EVENT_MODEL, EVENT_CLIP, tmp_path_factory.mktemp("detection") / "bag")


@pytest.fixture(scope="module")
def recognition(tmp_path_factory):
    return run_with_bag("recognize", OBJECT_MODEL, OBJECT_CLIP, tmp_path_factory.mktemp("recognition") / "bag")


def test_api_exports_documented_names():
    assert_has_names(flow_recognition.__all__, API_NAMES)
    for name in flow_recognition.__all__:
        assert getattr(flow_recognition, name).__name__ == name


def test_api_type_checking_imports_match_exports():
    module = ast.parse(Path(flow_recognition.__file__).read_text())
    (block,) = (node for node in module.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
    modules_by_name = {alias.name: statement.module for statement in block.body for alias in statement.names}
    assert sorted(modules_by_name) == sorted(flow_recognition.__all__)
    for name, module_name in modules_by_name.items():
        assert getattr(import_module(module_name), name) is getattr(flow_recognition, name)


def test_api_rejects_unknown_name():
    with pytest.raises(AttributeError, match="no attribute 'detekt'"):
        flow_recognition.detekt  # noqa: B018


@pytest.mark.parametrize(("module_name", "member"), MODULE_MEMBERS.items())
def test_module_has_documented_member(module_name, member):
    assert callable(getattr(import_module(f"flow_recognition.{module_name}"), member))


@pytest.mark.parametrize(("name", "keywords"), KEYWORDS.items())
def test_callable_has_documented_keywords(name, keywords):
    assert_has_names(signature(getattr(flow_recognition, name)).parameters, keywords)


@pytest.mark.parametrize(("name", "attributes"), ATTRIBUTES.items())
def test_class_has_documented_attributes(name, attributes):
    assert_has_names(list_attributes(getattr(flow_recognition, name)), attributes)


@pytest.mark.parametrize(("name", "attributes"), RETURNED_ATTRIBUTES.items())
def test_return_type_has_documented_attributes(name, attributes):
    return_type = signature(getattr(flow_recognition, name), eval_str=True).return_annotation
    assert_has_names(list_attributes(return_type), attributes)


@pytest.mark.slow
def test_frame_results_have_documented_attributes():
    event_model = flow_recognition.load_model(EVENT_MODEL)
    frame = next(iter(flow_recognition.open_source(EVENT_CLIP)))
    assert hasattr(flow_recognition.FlowEstimator(event_model.flow).update(frame), "camera")
    (event_result,) = flow_recognition.watch(event_model, [frame])
    assert isinstance(event_result.estimate, flow_recognition.Estimate)
    (object_result,) = flow_recognition.observe(flow_recognition.load_object_model(OBJECT_MODEL), [frame])
    assert isinstance(object_result.belief, flow_recognition.Belief)


@pytest.mark.parametrize(("settings_class", "names"), SETTINGS_FIELDS)
def test_settings_have_documented_fields(settings_class, names):
    assert_has_names([field.name for field in fields(settings_class)], names)


@pytest.mark.parametrize(("settings_class", "name", "choices"), SETTINGS_CHOICES)
def test_settings_accept_documented_choices(settings_class, name, choices):
    for choice in choices.split():
        assert getattr(settings_class(**{name: choice}), name) == choice


def test_commands_have_documented_flags():
    root_command = get_command(app)
    for command_line, expected_flags in COMMAND_FLAGS.items():
        command = root_command
        for word in command_line.split():
            command = command.commands[word]
        flags = [flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)]
        assert_has_names(flags, expected_flags)


@pytest.mark.parametrize(("name", "arguments"), LAUNCH_ARGUMENTS.items())
def test_launch_file_has_documented_arguments(name, arguments):
    assert_has_names(list_launch_arguments(ROOT / "launch" / f"{name}.launch.xml"), arguments)


def test_config_has_documented_viewer_files():
    assert_has_names([path.name for path in (ROOT / "config").iterdir()], VIEWER_CONFIGURATIONS)


def test_examples_have_documented_file_names():
    assert_has_names([path.name for path in (ROOT / "examples").iterdir()], EXAMPLE_FILES)


@pytest.mark.slow
def test_result_bags_have_documented_topics(detection, recognition):
    assert_has_names(detection.messages, f"{EVENT_TOPICS} /tf_static")
    assert_has_names(recognition.messages, f"{OBJECT_TOPICS} /tf_static")
    assert detection.messages["/tf_static"].transforms[0].child_frame_id == "flow_view"


@pytest.mark.slow
@pytest.mark.parametrize(("topic", "names"), CLOUD_FIELDS.items())
def test_cloud_has_documented_fields_in_order(detection, topic, names):
    expected_names = names.split()
    assert [field.name for field in detection.messages[topic].fields][: len(expected_names)] == expected_names


@pytest.mark.slow
def test_detect_json_has_documented_keys(detection):
    assert_has_names(detection.records[0], EVENT_KEYS)


@pytest.mark.slow
def test_detect_json_has_documented_start_and_person_keys(tmp_path):
    prior_file = tmp_path / "prior.csv"
    prior_file.write_text("time,x,y,width,height,id\n0,70,60,140,120,anna\n")
    output = invoke_command("detect", EVENT_MODEL, EVENT_CLIP, "--json", "--starts", "--prior", prior_file)
    records_by_status = {record["status"]: record for record in parse_json_lines(output)}
    assert_has_names(records_by_status["started"], START_KEYS)
    assert_has_names(records_by_status["completed"], f"{EVENT_KEYS} status person")


@pytest.mark.slow
def test_recognize_json_has_documented_keys(recognition):
    assert_has_names(recognition.records[0], ANSWER_KEYS)
    assert_has_names(recognition.records[0]["objects"][0], ANSWER_OBJECT_KEYS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_file", "clip", "label", "extra_keys"),
    [
        (EVENT_MODEL, EVENT_CLIP, "wave", "errors"),
        (OBJECT_MODEL, OBJECT_CLIP, "bottle", "clips right misnamed accuracy"),
    ],
)
def test_evaluate_json_has_documented_keys(model_file, clip, label, extra_keys, tmp_path):
    (tmp_path / label).mkdir()
    shutil.copy(clip, tmp_path / label)
    record = json.loads(invoke_command("evaluate", model_file, tmp_path, "--json"))
    assert_has_names(record, f"{SCORE_KEYS} labels confusion reliability sure {extra_keys}")
    assert_has_names(record["labels"][label], SCORE_KEYS)
    assert_has_names(record["confusion"], "labels counts")
    assert_has_names(record["reliability"][0], "low high claims right mean_probability")
    assert_has_names(record["sure"], "claims right all_right")


@pytest.mark.slow
def test_plan_reads_documented_rig_keys_and_prints_documented_json_keys(tmp_path):
    pytest.importorskip("pinocchio")
    rig = yaml.safe_load(DEMO_RIG.read_text())
    assert_has_names(rig, "arm camera tool table obstacles object clearance_m")
    assert_has_names(rig["arm"], "action base_link joints urdf")
    assert_has_names(rig["arm"]["joints"]["elbow"], "range_deg acceleration_deg_s2 home_deg")
    assert_has_names(rig["camera"], "mount shapes distance_m distance_range_m")
    assert_has_names(rig["camera"]["mount"], "link xyz_m rpy_deg")
    assert_has_names(rig["tool"][0], "name link box_m xyz_m")
    assert_has_names(rig["table"], "height_m x_m y_m")
    assert_has_names(rig["object"], "centre_m size_m")
    for key, value in yaml.safe_load(OPTIONAL_RIG_KEYS).items():
        rig[key] = rig.get(key, {}) | value if isinstance(value, dict) else value
    rig["arm"]["joints"]["elbow"]["velocity_deg_s"] = 60
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig, sort_keys=False))
    output = invoke_command("plan", tmp_path / "rig.yaml", "--urdf", DEMO_RIG.with_name("demo_arm.urdf"), "--json")
    assert_has_names(json.loads(output), PLAN_KEYS)


def test_event_model_file_has_documented_keys(tmp_path):
    flow_recognition.save_model(flow_recognition.load_model(EVENT_MODEL), tmp_path / "model.npz")
    envelope = read_envelope(tmp_path / "model.npz")
    assert_has_names(envelope, ENVELOPE_KEYS)
    assert_has_names(envelope["header"], EVENT_HEADER_KEYS)
    assert_has_names(envelope["header"]["motions"][0], MOTION_KEYS)
    assert_has_names(envelope["header"]["flow"], "cells noise max_gap")
    assert_has_names(envelope["header"]["calibration"], "posterior_weight fit_weight bias threshold")
    assert_has_names(envelope["header"]["start_calibration"], "fit_weight progress_weight competition_weight bias")
    assert_has_names(envelope["arrays"], EVENT_ARRAYS)


def test_object_model_file_has_documented_keys(tmp_path):
    flow_recognition.save_object_model(flow_recognition.load_object_model(OBJECT_MODEL), tmp_path / "model.npz")
    envelope = read_envelope(tmp_path / "model.npz")
    assert_has_names(envelope, ENVELOPE_KEYS)
    assert_has_names(envelope["header"], OBJECT_HEADER_KEYS)
    assert_has_names(envelope["arrays"], OBJECT_ARRAYS)


def test_sidecar_has_documented_keys(tmp_path):
    write_sidecar(tmp_path / "clip.mp4", read_sidecar(SWEEP_DIRECTORY / "ring" / "003_arc_up.mp4"))
    sidecar = json.loads((tmp_path / "clip.json").read_text())
    assert_has_names(sidecar, SIDECAR_KEYS)
    assert_has_names(sidecar["intrinsics"], "fx fy cx cy width height")
    assert_has_names(sidecar["volume"], "centre size")


def test_labels_file_accepts_documented_columns(tmp_path):
    labels_file = tmp_path / "labels.csv"
    labels_file.write_text(f"file,label,start,end,x,y,width,height,cyclic\n{EVENT_CLIP},wave,1,3,70,60,20,30,true\n")
    (example,) = flow_recognition.read_labels(labels_file)
    assert (example.file, example.label, example.start, example.end, example.cyclic) == (EVENT_CLIP, "wave", 1, 3, True)
    assert example.box == flow_recognition.Box(70, 60, 20, 30)


@pytest.mark.slow
def test_prior_file_accepts_documented_columns(tmp_path):
    prior_file = tmp_path / "prior.csv"
    prior_file.write_text(f"file,time,x,y,width,height\n{EVENT_CLIP},0,70,60,20,30\n")
    assert "squat" in invoke_command("detect", EVENT_MODEL, EVENT_CLIP, "--prior", prior_file)
