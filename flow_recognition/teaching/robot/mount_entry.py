"""Write ``camera.mount`` into a rig file, and keep the rest of its text."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from scipy.spatial.transform import Rotation

from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.teaching.viewpoints.poses import Pose

_PLAIN_NAME = re.compile(r"[A-Za-z_][\w/]*")


def format_mount_entry(link: str, pose: Pose) -> str:
    """Return the ``mount:`` line for the optical frame at `pose` in `link`."""
    link_text = link if _PLAIN_NAME.fullmatch(link) else json.dumps(link)
    position = ", ".join(f"{value:.5f}" for value in pose[:3, 3])
    quaternion = ", ".join(f"{value:.6f}" for value in Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True))
    return f"mount: {{link: {link_text}, xyz_m: [{position}], quaternion_xyzw: [{quaternion}]}}"


def write_mount_entry(path: Path, entry: str) -> None:
    """Turn the mount of the rig file `path` into a comment, and insert `entry` below it, atomically.

    Raises:
        InputError: The file cannot be written, or the edit would change any other value. The file is then unchanged.
    """
    with prefix_errors(str(path)):
        content = path.read_bytes()
    try:
        text = content.decode()
        edited_text = _replace_mount(text, entry)
        expected_document = _load_document(text)
        expected_document["camera"]["mount"] = _load_document(entry)["mount"]
        is_exact = _load_document(edited_text) == expected_document
    except (yaml.YAMLError, UnicodeDecodeError, KeyError, TypeError):
        is_exact = False
    if not is_exact:
        raise InputError(
            f"{path}: is unchanged, because camera.mount cannot be replaced alone: it shares a line or an anchor "
            "with other keys, or the file is not UTF-8. Paste the new mount by hand"
        )
    with atomic_output(path) as partial_file:
        partial_file.write_bytes(edited_text.encode())


def _load_document(text: str) -> Any:
    """Return the document with every scalar as text, as the rig file's reader sees it."""
    return yaml.load(text, yaml.BaseLoader)


def _replace_mount(text: str, entry: str) -> str:
    _, camera_node = _get_entry(yaml.compose(text, yaml.SafeLoader), "camera")
    key_node, mount_node = _get_entry(camera_node, "mount")
    first_line = key_node.start_mark.line
    last_line = _find_last_line(mount_node)
    indentation = " " * key_node.start_mark.column
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.split(newline)
    comments = [f"{indentation}# {line.removeprefix(indentation)}" for line in lines[first_line : last_line + 1]]
    lines[first_line : last_line + 1] = [*comments, indentation + entry]
    return newline.join(lines)


def _get_entry(mapping: yaml.Node | None, name: str) -> tuple[yaml.Node, yaml.Node]:
    """Return the nodes of the key `name` and of its value, or raise `KeyError`."""
    if isinstance(mapping, yaml.MappingNode):
        for key_node, value_node in mapping.value:
            if key_node.value == name:
                return key_node, value_node
    raise KeyError(name)


def _find_last_line(node: yaml.Node) -> int:
    """Return the index of a node's last line. The end mark of a block collection is at the next key instead."""
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return int(node.end_mark.line)
    last_item = node.value[-1]
    return _find_last_line(last_item[1] if isinstance(node, yaml.MappingNode) else last_item)
