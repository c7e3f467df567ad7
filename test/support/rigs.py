"""The demo rig and its URDF, with text replacements for tests."""

import numpy as np

from flow_recognition.teaching.robot.rig import Shape
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, RIG_DIRECTORY
from flow_recognition.teaching.viewpoints.poses import make_translation

DEMO_URDF = (RIG_DIRECTORY / "demo_arm.urdf").read_text()
TURNTABLE_SECTION = """turntable: {action: turn, joint: platter, diameter_m: 0.2, range_deg: [-180, 180],
  velocity_deg_s: 90, acceleration_deg_s2: 90, home_deg: 0}"""


def apply_replacements(text, *replacements):
    """Return `text` after the `replacements`, which alternate between a substring and its substitute."""
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def write_rig(directory, *replacements):
    """Write the demo rig, after `apply_replacements`, and its URDF. Return the rig file's path."""
    (directory / "demo_arm.urdf").write_text(DEMO_URDF)
    rig_path = directory / "rig.yaml"
    rig_path.write_text(apply_replacements(DEMO_RIG_PATH.read_text(), *replacements), encoding="utf-8")
    return rig_path


def make_box(name, size, centre):
    """Return an axis-aligned box."""
    return Shape(name, "box", np.array(size, float), make_translation(centre))
