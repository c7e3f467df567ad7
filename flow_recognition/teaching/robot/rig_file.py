"""Parse a rig file. A key ends in its unit, and geometry has no defaults."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from flow_recognition.teaching.robot.rig import CameraMount, JointSpec, Rig, Shape, Table, Turntable
from flow_recognition.teaching.robot.rig_tolerances import read_tolerances
from flow_recognition.teaching.robot.yaml_reader import YamlReader
from flow_recognition.teaching.viewpoints.poses import Pose, make_translation
from flow_recognition.teaching.viewpoints.sweeps import DEFAULT_VIEW_COUNT

RIG_DIRECTORY = Path(__file__).parents[1] / "rigs"
DEMO_RIG_PATH = RIG_DIRECTORY / "demo.yaml"
DEFAULT_SPEED_FRACTION = 0.1
DEFAULT_MAX_TOOL_SPEED_M_S = 0.25
"""The reduced speed of ISO 10218."""

# A length beyond these bounds was meant as millimetres.
_MAX_SCENE_LENGTH_M = 10.0
_MAX_TOOL_LENGTH_M = 1.0
_MIN_LENGTH_M = 0.001
_MAX_JOINT_ANGLE_DEG = 3600.0
_MAX_SHAPE_COUNT = 50
_MIN_JOINT_COUNT = 6
_QUATERNION_NORM_TOLERANCE = 0.01

# Detection of radians under a key in degrees.
_MAX_RADIAN_LIKE_VALUE = 6.3
"""Just above 2 pi."""
_NEGLIGIBLE_ANGLE = 0.01
"""Up to this value, the two readings differ by less than 0.6 degrees."""
_RIGHT_ANGLE_TOLERANCE_RAD = 0.002

_ROTATION_KEYS = ("rpy_deg", "quaternion_xyzw")
_SHAPE_KEYS = ("box_m", "cylinder_m", "sphere_m")


def read_rig(path: str | Path) -> Rig:
    """Return the rig that the file at `path` describes.

    Raises:
        InputError: The file is unreadable or invalid. The message names the line and the key.
    """
    path = Path(path)
    root = YamlReader.load_file(path).read_fields(
        required=("arm", "camera", "tool", "table", "obstacles", "object", "clearance_m"),
        optional=("turntable", "views", "speed", "max_tool_speed_m_s", "tolerances"),
    )
    arm = root["arm"].read_fields(("action", "base_link", "joints"), ("urdf", "packages", "may_touch"))
    camera = root["camera"].read_fields(("mount", "shapes", "distance_m"), ("distance_range_m",))
    object_fields = root["object"].read_fields(("centre_m", "size_m"))

    action_name = arm["action"].read_text()
    joints = _read_arm_joints(arm["joints"])
    turntable = _read_turntable(root["turntable"], joints, action_name) if "turntable" in root else None
    all_joints = (*joints, turntable.joint) if turntable else joints

    camera_shapes = _read_shapes(camera["shapes"], _MAX_TOOL_LENGTH_M)
    if not camera_shapes:
        raise camera["shapes"].make_error("is empty; the camera needs a shape that encloses it and its plugs")
    distance = camera["distance_m"].read_number(0.1, 2)
    distance_range = (distance, distance)
    if "distance_range_m" in camera:
        distance_range = camera["distance_range_m"].read_interval(0.1, 2)
    max_tool_speed = DEFAULT_MAX_TOOL_SPEED_M_S
    if "max_tool_speed_m_s" in root:
        max_tool_speed = root["max_tool_speed_m_s"].read_number(0.01, 5)

    return Rig(
        path=path,
        urdf_path=_read_path(arm["urdf"], path) if "urdf" in arm else None,
        package_directories=tuple(_read_path(item, path) for item in arm.get("packages", ())),
        action_name=action_name,
        base_link=arm["base_link"].read_text(),
        joints=joints,
        allowed_collision_pairs=tuple(_read_name_pair(item) for item in arm.get("may_touch", ())),
        mount=_read_mount(camera["mount"]),
        camera_shapes=camera_shapes,
        tool_shapes=_read_shapes(root["tool"], _MAX_TOOL_LENGTH_M, extra_keys=("link",)),
        table=_read_table(root["table"]),
        obstacles=_read_shapes(root["obstacles"], _MAX_SCENE_LENGTH_M),
        object_centre=object_fields["centre_m"].read_vector(3, -3, 3),
        object_size=object_fields["size_m"].read_vector(3, _MIN_LENGTH_M, 1.5),
        clearance=root["clearance_m"].read_number(0.005, 0.2),
        camera_distance=distance,
        camera_distance_range=distance_range,
        turntable=turntable,
        view_count=_read_view_count(root["views"]) if "views" in root else DEFAULT_VIEW_COUNT,
        speed_fraction=root["speed"].read_number(0.01, 1) if "speed" in root else DEFAULT_SPEED_FRACTION,
        max_tool_speed=max_tool_speed,
        tolerances=read_tolerances(root.get("tolerances"), all_joints),
    )


def _read_path(node: YamlReader, rig_path: Path) -> Path:
    text = node.read_text()
    return Path.home() / text[2:] if text.startswith("~/") else rig_path.parent / text


def _read_view_count(node: YamlReader) -> int:
    view_count = node.read_number(2, 500)
    if not view_count.is_integer():
        raise node.make_error(f"must be a whole number, not {view_count:g}")
    return int(view_count)


def _read_name_pair(node: YamlReader) -> tuple[str, str]:
    items = list(node)
    if len(items) != 2:
        raise node.make_error(f"must name two parts, not {len(items)}")
    return items[0].read_text(), items[1].read_text()


def _read_table(node: YamlReader) -> Table:
    fields = node.read_fields(("height_m", "x_m", "y_m"))
    height = fields["height_m"].read_number(-2, 2)
    x_range = fields["x_m"].read_interval(-_MAX_SCENE_LENGTH_M, _MAX_SCENE_LENGTH_M)
    y_range = fields["y_m"].read_interval(-_MAX_SCENE_LENGTH_M, _MAX_SCENE_LENGTH_M)
    return Table(height, x_range, y_range)


def _read_arm_joints(node: YamlReader) -> tuple[JointSpec, ...]:
    joints = tuple(_read_joint(name, entry) for name, entry in node.read_mapping().items())
    if len(joints) < _MIN_JOINT_COUNT:
        raise node.make_error(f"has {len(joints)} joints; aiming an upright camera takes at least {_MIN_JOINT_COUNT}")
    return joints


def _read_joint(name: str, node: YamlReader, extra_keys: Sequence[str] = ()) -> JointSpec:
    is_prismatic = "range_m" in node.read_mapping()
    unit = "m" if is_prismatic else "deg"
    scale = 1.0 if is_prismatic else math.pi / 180
    maximum = _MAX_SCENE_LENGTH_M if is_prismatic else _MAX_JOINT_ANGLE_DEG
    fields = node.read_fields(
        required=(f"range_{unit}", f"acceleration_{unit}_s2", f"home_{unit}", *extra_keys),
        optional=(f"velocity_{unit}_s",),
    )

    def read_scaled_value(key: str, lower_bound: float, upper_bound: float) -> float:
        value = fields[key].read_number(lower_bound, upper_bound)
        if not is_prismatic:
            _reject_radians([fields[key]], [value])
        return scale * value

    lower, upper = fields[f"range_{unit}"].read_interval(-maximum, maximum)
    if not is_prismatic:
        _reject_radians(list(fields["range_deg"]), [lower, upper], allow_integers=False)
    acceleration = read_scaled_value(f"acceleration_{unit}_s2", maximum / 1000, maximum)
    velocity = None
    if f"velocity_{unit}_s" in fields:
        velocity = read_scaled_value(f"velocity_{unit}_s", maximum / 1000, maximum)
    home_position = read_scaled_value(f"home_{unit}", lower, upper)
    return JointSpec(name, (scale * lower, scale * upper), acceleration, velocity, home_position, is_prismatic)


def _reject_radians(nodes: Sequence[YamlReader], values: Sequence[float], allow_integers: bool = True) -> None:
    """Raise `InputError` if the values of one key in degrees may have been meant as radians.

    That is so if all lie within 2 pi, or if one is a multiple of pi / 2. A unit after a number settles the ambiguity.

    Args:
        nodes: The scalar nodes of `values`.
        values: The numbers as written.
        allow_integers: Whether whole numbers count as degrees. They do not in a range, where [-3, 3] is radians.
    """
    if any(node.read_text().endswith(node.unit_symbols) for node in nodes):
        return
    are_all_small = max(map(abs, values)) < _MAX_RADIAN_LIKE_VALUE
    for node, value in zip(nodes, values, strict=True):
        if not _NEGLIGIBLE_ANGLE < abs(value) < _MAX_RADIAN_LIKE_VALUE or (allow_integers and value.is_integer()):
            continue
        if are_all_small or abs(math.remainder(value, math.pi / 2)) < _RIGHT_ANGLE_TOLERANCE_RAD:
            raise node.make_error(
                f"looks like radians: {value:g}. If it is, write {math.degrees(value):.2f}; "
                f"if it is in degrees, write {value:g} {node.unit_symbols[0]}"
            )


def _read_turntable(node: YamlReader, arm_joints: Sequence[JointSpec], arm_action_name: str) -> Turntable:
    turntable_keys = ("action", "joint", "diameter_m")
    fields = node.read_fields((*turntable_keys, "range_deg", "velocity_deg_s", "acceleration_deg_s2", "home_deg"))
    joint_name = fields["joint"].read_text()
    action_name = fields["action"].read_text()
    if any(joint.name == joint_name for joint in arm_joints):
        raise fields["joint"].make_error(f"is one of arm.joints: {joint_name}")
    if action_name == arm_action_name:
        raise fields["action"].make_error("equals arm.action; the turntable needs a separate controller")
    joint = _read_joint(joint_name, node, turntable_keys)
    return Turntable(action_name, joint, fields["diameter_m"].read_number(0.01, 2))


def _read_mount(node: YamlReader) -> CameraMount:
    if node.select_key(("xyz_m", "frame")) == "frame":
        fields = node.read_fields(("link", "frame"))
        return CameraMount(fields["link"].read_text(), None, fields["frame"].read_text())
    fields = node.read_fields(("link", "xyz_m"), _ROTATION_KEYS)
    node.select_key(_ROTATION_KEYS)  # A mount's rotation is required, unlike a shape's.
    return CameraMount(fields["link"].read_text(), _read_pose(node, _MAX_TOOL_LENGTH_M), None)


def _read_pose(node: YamlReader, max_length: float) -> Pose:
    fields = node.read_mapping()
    pose = make_translation(fields["xyz_m"].read_vector(3, -max_length, max_length))
    if not fields.keys() & _ROTATION_KEYS:
        return pose
    if node.select_key(_ROTATION_KEYS) == "rpy_deg":
        angles = fields["rpy_deg"].read_vector(3, -360, 360)
        _reject_radians(list(fields["rpy_deg"]), angles.tolist())
        pose[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    else:
        quaternion = fields["quaternion_xyzw"].read_vector(4, -1.001, 1.001)
        norm = np.linalg.norm(quaternion)
        if abs(norm - 1) > _QUATERNION_NORM_TOLERANCE:
            raise fields["quaternion_xyzw"].make_error(f"must have length 1, not {norm:.3g}")
        pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    return pose


def _read_shapes(node: YamlReader, max_length: float, extra_keys: Sequence[str] = ()) -> tuple[Shape, ...]:
    items = list(node)
    if len(items) > _MAX_SHAPE_COUNT:
        raise node.make_error(f"has {len(items)} shapes; the limit is {_MAX_SHAPE_COUNT}")
    return tuple(_read_shape(item, max_length, extra_keys) for item in items)


def _read_shape(node: YamlReader, max_length: float, extra_keys: Sequence[str]) -> Shape:
    fields = node.read_fields(("xyz_m", *extra_keys), ("name", *_SHAPE_KEYS, *_ROTATION_KEYS))
    name = fields["name"].read_text() if "name" in fields else node.key
    link = fields["link"].read_text() if "link" in fields else None
    shape_key = node.select_key(_SHAPE_KEYS)
    pose = _read_pose(node, max_length)
    if shape_key == "box_m":
        return Shape(name, "box", fields[shape_key].read_vector(3, _MIN_LENGTH_M, max_length), pose, link)
    dimensions = fields[shape_key].read_fields(("diameter", "length") if shape_key == "cylinder_m" else ("diameter",))
    diameter = dimensions["diameter"].read_number(_MIN_LENGTH_M, max_length)
    if shape_key == "sphere_m":
        return Shape(name, "sphere", np.full(3, diameter), pose, link)
    length = dimensions["length"].read_number(_MIN_LENGTH_M, max_length)
    return Shape(name, "cylinder", np.array([diameter, diameter, length]), pose, link)
