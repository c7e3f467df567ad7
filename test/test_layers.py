"""Imports point one way, and only the `ros` package imports ROS."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1] / "flow_recognition"
PACKAGE_NAME = PACKAGE_DIRECTORY.name
PUBLIC_API = "__init__"

# A layer may import itself and the layers before it.
LAYERS = [
    "errors",
    "common",
    "settings",
    *("frames", "frames.images", "frames.video", "frames.bags", "frames.sources"),
    "runtime",
    "flow",
    "recording",
    *("events", "events.annotations", "events.features", "events.model", "events.filter", "events.likelihoods"),
    *("events.tracking", "events.evaluation", "events.alignment", "events.training", "events.recording"),
    *("objects", "objects.geometry", "objects.descriptors", "objects.model", "objects.tracking", "objects.training"),
    "objects.recording",
    "localization",
    *("teaching", "teaching.viewpoints", "teaching.robot", "teaching.planning", "teaching.execution"),
    *("teaching.session", "teaching.calibration"),
    *("sim", "sim.people", "sim.objects", "sim.rig"),
    "views",
    PUBLIC_API,  # It must load without ROS.
    *("messages", "messages.rviz", "messages.publishing"),
    *("ros.support", "ros.inputs", "ros.arm", "ros.nodes", "ros"),
    *("cli.output", "cli.runners", "cli.commands", "cli.demo", "cli"),
]
INDEPENDENT_PACKAGES = [{"events", "objects"}, {"sim", "views"}]


def find_layer(name_parts):
    """Return the most specific layer that contains a dotted name, given without the package's own name."""
    candidates = [".".join(name_parts[:2]), ".".join(name_parts[:1])]
    return next((candidate for candidate in candidates if candidate in LAYERS), PUBLIC_API)


def is_ros_library(library):
    has_ros_prefix = library.startswith(("rcl", "rosidl", "ament", "tf2", "cv_bridge"))
    return has_ros_prefix or library.endswith(("_msgs", "_srvs", "_interfaces"))


def walk_imports(node, package, is_deferred=False):
    """Yield each dotted name that is imported under `node`, and whether that happens inside a function."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, is_deferred) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{module}.{alias.name}", is_deferred) for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from walk_imports(child, package, is_deferred or isinstance(node, ast.FunctionDef))


def is_import_allowed(layer, imported_name, is_deferred):
    library, *name_parts = imported_name.split(".")
    top_package = layer.partition(".")[0]
    imports_ros = is_ros_library(library) or (library == PACKAGE_NAME and name_parts[:1] == ["ros"])
    if imports_ros and top_package != "ros":
        return top_package == "cli" and is_deferred
    if library != PACKAGE_NAME:
        return True
    imported_layer = find_layer(name_parts)
    if {top_package, imported_layer.partition(".")[0]} in INDEPENDENT_PACKAGES:
        return False
    return LAYERS.index(imported_layer) <= LAYERS.index(layer)


def find_forbidden_imports(path, source):
    layer = find_layer(path.with_suffix("").parts)
    package = ".".join([PACKAGE_NAME, *path.parent.parts])
    imports = walk_imports(ast.parse(source), package)
    return [
        f"{path} imports {name}" for name, is_deferred in imports if not is_import_allowed(layer, name, is_deferred)
    ]


def list_source_files():
    return [path.relative_to(PACKAGE_DIRECTORY) for path in PACKAGE_DIRECTORY.rglob("*.py")]


def test_every_package_has_a_layer():
    packages = {".".join(path.parent.parts) or path.stem for path in list_source_files()}
    assert packages <= set(LAYERS)


def test_imports_follow_layer_order():
    forbidden_imports = []
    for path in list_source_files():
        forbidden_imports += find_forbidden_imports(path, (PACKAGE_DIRECTORY / path).read_text())
    assert forbidden_imports == []


@pytest.mark.parametrize(
    ("path", "source", "is_allowed"),
    [
        ("events/model/a.py", "from flow_recognition.flow.field import FlowField", True),
        ("flow/a.py", "from ..events import model", False),
        ("events/filter/a.py", "from flow_recognition.events.tracking import tracker", False),
        ("events/model/a.py", "from flow_recognition import objects", False),
        ("objects/model/a.py", "from flow_recognition.events.model import classifier", False),
        ("common/a.py", "from flow_recognition.errors import InputError", True),
        ("common/a.py", "import flow_recognition.settings", False),
        ("flow/a.py", "from flow_recognition import Frame", False),
        ("frames/a.py", "import rosbags", True),
        ("messages/a.py", "def f():\n  from sensor_msgs.msg import Image", False),
        ("cli/a.py", "from flow_recognition.ros import entry", False),
        ("cli/a.py", "def f():\n  import rclpy", True),
    ],
)
def test_layer_rule_classifies_import(path, source, is_allowed):
    assert (find_forbidden_imports(Path(path), source) == []) == is_allowed
