"""Comparison of joint positions against per-joint tolerances, and their formatting for messages."""

import math
from collections.abc import Callable
from typing import NamedTuple

from flow_recognition.teaching.execution.joint_state_buffer import Positions
from flow_recognition.teaching.robot.rig import Rig


class JointDeviation(NamedTuple):
    """One joint's actual and expected position, and the tolerance on their difference, in radians or metres."""

    joint_name: str
    actual: float
    expected: float
    tolerance: float

    @property
    def error(self) -> float:
        """The absolute difference."""
        return abs(self.actual - self.expected)

    @property
    def is_violation(self) -> bool:
        """Whether the error exceeds the tolerance."""
        return self.error > self.tolerance


def find_max_deviation(actual: Positions, expected: Positions, get_tolerance: Callable[[str], float]) -> JointDeviation:
    """Return the deviation that is largest relative to its tolerance, among the joints common to both arguments."""
    deviations = (
        JointDeviation(name, actual[name], position, get_tolerance(name))
        for name, position in expected.items()
        if name in actual
    )
    no_deviation = JointDeviation("", 0.0, 0.0, math.inf)
    return max(deviations, key=lambda deviation: deviation.error / deviation.tolerance, default=no_deviation)


def format_position(rig: Rig, joint_name: str, position: float) -> str:
    """Return `position` in degrees, or in millimetres for a prismatic joint."""
    if any(joint.name == joint_name and joint.is_prismatic for joint in rig.joints):
        return f"{1000 * position:.1f} mm"
    return f"{math.degrees(position):.2f} degrees"


def format_deviation(rig: Rig, deviation: JointDeviation, target: str) -> str:
    """Return a clause such as "elbow is 3.00 degrees from the goal (tolerance 0.57 degrees)"."""
    error = format_position(rig, deviation.joint_name, deviation.error)
    tolerance = format_position(rig, deviation.joint_name, deviation.tolerance)
    return f"{deviation.joint_name} is {error} from {target} (tolerance {tolerance})"
