"""Load an arm's URDF into Pinocchio."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr, unescape

from flow_recognition.common.paths import is_file
from flow_recognition.errors import InputError
from flow_recognition.teaching.robot.dependencies import pinocchio
from flow_recognition.teaching.robot.rig import Interval, Rig
from flow_recognition.teaching.robot.urdf_xml import parse_robot_element, read_urdf_text

_UNBOUNDED_POSITION = 1e6
"""Stands for a position limit that the URDF does not set."""
_KINEMATIC_JOINT_TAGS = ("parent", "child", "origin", "axis", "limit", "mimic")
_MESH_FILENAME = re.compile(r"""(?P<prefix><mesh\b[^>]*?\bfilename\s*=\s*)(?P<quote>["'])(?P<uri>.*?)(?P=quote)""")


class UrdfModel:
    """The kinematics and collision geometry of a URDF.

    Attributes:
        name: What error messages call the URDF.
        link_names: In the order of the file.
        model: The Pinocchio model of all joints.
    """

    def __init__(self, rig: Rig, text: str | None = None) -> None:
        """Parse `text`, the XML as on `robot_description`, or the rig's URDF file if `text` is None."""
        self._rig = rig
        self.name = "the URDF" if text is not None else str(rig.urdf_path)
        self._robot = parse_robot_element(text if text is not None else read_urdf_text(rig), self.name)
        _remove_unused_elements(self._robot)
        self.link_names = [link.get("name", "") for link in self._robot.findall("link")]
        self._joints = {joint.get("name", ""): joint for joint in self._robot.findall("joint")}
        self._fix_multi_dof_joints()
        for joint in self._joints.values():
            _bound_unlimited_joint(joint)
        try:
            self.model: Any = pinocchio.buildModelFromXML(self._serialize_xml())
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{self.name}: is not a valid URDF; `check_urdf FILE` names the cause") from error

    def get_link_frame(self, link_name: str, rig_key: str) -> Any:
        """Return the Pinocchio frame of a link. `rig_key` is where the rig file names it, for the error message."""
        if link_name not in self.link_names:
            raise InputError(
                f"{self._rig.path}: {rig_key}: {self.name} has no link {link_name}; it has {', '.join(self.link_names)}"
            )
        return self.model.frames[self.model.getBodyId(link_name)]

    def get_position_limits(self, joint_name: str) -> Interval:
        """Return a joint's lower and upper limit, in radians or metres."""
        index = self.model.joints[self.model.getJointId(joint_name)].idx_q
        return float(self.model.lowerPositionLimit[index]), float(self.model.upperPositionLimit[index])

    def get_velocity_limit(self, joint_name: str) -> float:
        """Return a joint's velocity limit, which is 0 or infinite if the URDF gives none."""
        index = self.model.joints[self.model.getJointId(joint_name)].idx_v
        return float(self.model.velocityLimit[index])

    def compute_motion_range(self, joint_name: str) -> Interval:
        """Return an interval that contains every position of a joint, at most one revolution for a revolute joint."""
        lower, upper = self._compute_mimic_range(joint_name, frozenset())
        if self.is_prismatic(joint_name):
            return lower, upper
        return lower, min(upper, lower + 2 * math.pi)

    def is_prismatic(self, joint_name: str) -> bool:
        """Return whether a joint translates."""
        return self._joints[joint_name].get("type") == "prismatic"

    def is_mimic(self, joint_name: str) -> bool:
        """Return whether a joint follows another joint."""
        return self._joints[joint_name].find("mimic") is not None

    def list_joint_links(self) -> dict[str, tuple[str, str]]:
        """Return the names of the parent link and the child link, by joint name."""
        return {
            name: (_get_joint_link(joint, "parent"), _get_joint_link(joint, "child"))
            for name, joint in self._joints.items()
        }

    def find_adjacent_links(self) -> set[frozenset[str]]:
        """Return the pairs of link names that a joint connects."""
        return set(map(frozenset, self.list_joint_links().values()))

    def count_collision_elements(self) -> dict[str, int]:
        """Return the number of `<collision>` elements by link name."""
        return {link.get("name", ""): len(link) for link in self._robot.findall("link")}

    def load_collision_geometry(self) -> Any:
        """Return the Pinocchio geometry model. Raises `InputError` if a mesh is missing or unreadable."""
        for mesh in self._robot.findall("link/collision/geometry/mesh"):
            uri = mesh.get("filename", "")
            mesh_path = self._find_mesh(uri)
            if mesh_path is None:
                raise InputError(
                    f"{self._rig.path}: the mesh {uri} of {self.name} was not found. Source the workspace that "
                    "has it, or list the directory that contains its package under arm.packages"
                )
            # Symbolic links stay unresolved, because the suffix selects the file format.
            mesh.set("filename", str(mesh_path.absolute()))
        try:
            xml = self._serialize_xml()
            return pinocchio.buildGeomFromUrdfString(self.model, xml, pinocchio.GeometryType.COLLISION)
        except (ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self.name}: its collision shapes cannot be read: {cause}") from error

    def resolve_mesh_uris(self, text: str) -> str:
        """Return the URDF `text` with a `file://` URI for every mesh that is found.

        RViz knows neither the URDF's directory nor `arm.packages`.
        """

        def resolve_uri(match: re.Match[str]) -> str:
            mesh_path = self._find_mesh(unescape(match["uri"]))
            if mesh_path is None:
                return match[0]
            return match["prefix"] + quoteattr(f"file://{mesh_path.absolute()}")

        return _MESH_FILENAME.sub(resolve_uri, text)

    def _find_mesh(self, uri: str) -> Path | None:
        return next(filter(is_file, self._list_mesh_candidates(uri)), None)

    def _compute_mimic_range(self, joint_name: str, follower_names: frozenset[str]) -> Interval:
        """Return a joint's limits, extended for a mimic joint, which follows its leader regardless of them."""
        positions = list(self.get_position_limits(joint_name))
        mimic = self._joints[joint_name].find("mimic")
        if mimic is None or joint_name in follower_names or not self.model.existJointName(mimic.get("joint", "")):
            return min(positions), max(positions)
        if positions[1] == _UNBOUNDED_POSITION:
            positions.clear()
        multiplier = float(mimic.get("multiplier", 1))
        offset = float(mimic.get("offset", 0))
        leader_range = self._compute_mimic_range(mimic.attrib["joint"], follower_names | {joint_name})
        positions += [multiplier * position + offset for position in leader_range]
        return min(positions), max(positions)

    def _fix_multi_dof_joints(self) -> None:
        """Fix floating and planar joints at their origins. One between the base and the camera raises `InputError`."""
        base_ancestors = self._find_ancestor_joints(self._rig.base_link)
        camera_ancestors = self._find_ancestor_joints(self._rig.mount.link)
        for name, joint in self._joints.items():
            if joint.get("type") not in ("floating", "planar"):
                continue
            if name in base_ancestors ^ camera_ancestors:
                raise InputError(
                    f"{self.name}: joint {name} is {joint.get('type')}, and lies between {self._rig.base_link} and "
                    f"{self._rig.mount.link}; set arm.base_link to a link that is rigid with the arm's base"
                )
            joint.set("type", "fixed")

    def _find_ancestor_joints(self, link_name: str) -> set[str]:
        """Return the names of the joints between the root and a link."""
        joint_by_child = {_get_joint_link(joint, "child"): name for name, joint in self._joints.items()}
        ancestors = set()
        while link_name in joint_by_child:
            joint_name = joint_by_child.pop(link_name)  # Removing it also ends the loop on a cycle.
            ancestors.add(joint_name)
            link_name = _get_joint_link(self._joints[joint_name], "parent")
        return ancestors

    def _list_mesh_candidates(self, uri: str) -> Iterator[Path]:
        """Yield the paths that `uri` may mean: first literally, then with percent escapes decoded."""
        if uri.startswith("package://"):
            prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
            directories = [*self._rig.package_directories, *(Path(prefix, "share") for prefix in prefixes)]
            location = uri.removeprefix("package://")
        else:
            directories = [(self._rig.urdf_path or self._rig.path).parent]
            location = uri.replace("file://localhost/", "/", 1).removeprefix("file://")
        for directory in directories:
            yield directory / location
            yield directory / unquote(location)

    def _serialize_xml(self) -> str:
        return ElementTree.tostring(self._robot, "unicode")


def _get_joint_link(joint: Element, tag: str) -> str:
    """Return the link name of a joint's `parent` or `child` element, or "" if it has none."""
    element = joint.find(tag)
    return "" if element is None else element.get("link", "")


def _remove_unused_elements(robot: Element) -> None:
    """Keep only kinematics and collision shapes, so that visuals, inertias and plugins cannot make loading fail."""
    robot[:] = [element for element in robot if element.tag in ("link", "joint")]
    for link in robot.findall("link"):
        link[:] = [collision for collision in link.findall("collision") if collision.find("geometry/*") is not None]
    for joint in robot.findall("joint"):
        joint[:] = [element for element in joint if element.tag in _KINEMATIC_JOINT_TAGS]


def _bound_unlimited_joint(joint: Element) -> None:
    """Give very wide limits to a continuous joint, and to a revolute joint whose `<limit>` has no range.

    Pinocchio stores a continuous joint as a cosine and a sine, which lose the number of turns that wind a cable.
    """
    limit = joint.find("limit")
    has_no_range = limit is not None and not limit.attrib.keys() & {"lower", "upper"}
    if joint.get("type") != "continuous" and not (joint.get("type") == "revolute" and has_no_range):
        return
    joint.set("type", "revolute")
    if limit is None:
        limit = ElementTree.SubElement(joint, "limit")
    limit.attrib.setdefault("effort", "0")
    limit.attrib.setdefault("velocity", "0")
    limit.set("lower", str(-_UNBOUNDED_POSITION))
    limit.set("upper", str(_UNBOUNDED_POSITION))
