"""Every imported library is a declared dependency, both for pip and for a ROS installation."""

import ast
import re
import sys
from importlib.metadata import requires
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
PYPI_NAMES = {"cv2": "opencv-python-headless", "PIL": "pillow", "yaml": "pyyaml", "pinocchio": "pin", "coal": "pin"}
ROSDEP_KEYS = {"cv2": "python3-opencv", "PIL": "python3-pil"}
OPTIONAL_LIBRARIES = {"mujoco", "trimesh", "distributed"}


def find_imported_libraries():
    """Return the top-level names of the third-party modules that the package imports."""
    module_names = []
    for path in REPOSITORY_ROOT.glob("flow_recognition/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                module_names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                module_names.append(node.module)
    top_level_names = {name.partition(".")[0] for name in module_names}
    return top_level_names - {"flow_recognition", *sys.stdlib_module_names}


def parse_requirement_names(requirements):
    matches = [re.match(r"[\w-]+", line) for line in requirements]
    return {match[0] for match in matches if match}


def read_rosdep_keys():
    manifest = ElementTree.parse(REPOSITORY_ROOT / "package.xml")
    return {element.text for element in manifest.iter("exec_depend")}


def test_ros_dependencies_cover_all_required_imports():
    robot_requirements = (REPOSITORY_ROOT / "requirements/robot.txt").read_text().splitlines()
    declared_names = read_rosdep_keys() | parse_requirement_names(robot_requirements)
    undeclared_libraries = set()
    for library in find_imported_libraries() - OPTIONAL_LIBRARIES:
        rosdep_key = ROSDEP_KEYS.get(library, f"python3-{library}")
        if declared_names.isdisjoint({library, rosdep_key}):
            undeclared_libraries.add(library)
    assert undeclared_libraries == set()


def test_pip_dependencies_cover_all_non_ros_imports():
    imported_names = {PYPI_NAMES.get(library, library) for library in find_imported_libraries()}
    declared_names = parse_requirement_names(requires("flow_recognition"))
    assert imported_names - read_rosdep_keys() - declared_names == set()
