"""Parse the optional `tolerances` section of a rig file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from flow_recognition.teaching.robot.rig import DEFAULT_REVOLUTE_TOLERANCE, JointSpec, JointTolerance, Tolerances
from flow_recognition.teaching.robot.yaml_reader import YamlReader

_KINDS = ("start", "path", "goal")


@dataclass(frozen=True)
class _ToleranceUnit:
    """Defaults and bounds for one type of joint.

    Attributes:
        suffix: The unit at the end of the keys.
        scale: Radians or metres per file unit.
        default: In radians or metres.
        minimum: Lower bound of every tolerance, in file units.
        max_at_rest: Upper bound of the start and goal tolerances, in file units.
        max_path: Upper bound of the path tolerance, in file units.
    """

    suffix: str
    scale: float
    default: JointTolerance
    minimum: float
    max_at_rest: float
    max_path: float

    @property
    def keys(self) -> list[str]:
        """The tolerance keys with this unit."""
        return [f"{kind}_{self.suffix}" for kind in _KINDS]


# The minimum of 0.1 degrees also rejects the usual tolerances when they are given in radians.
_REVOLUTE = _ToleranceUnit(
    suffix="deg",
    scale=math.pi / 180,
    default=DEFAULT_REVOLUTE_TOLERANCE,
    minimum=0.1,
    max_at_rest=3.0,
    max_path=10.0,
)
_PRISMATIC = _ToleranceUnit(
    suffix="m",
    scale=1.0,
    default=JointTolerance(start=0.005, path=0.02, goal=0.005),
    minimum=0.0001,
    max_at_rest=0.02,
    max_path=0.05,
)


def read_tolerances(section: YamlReader | None, joints: Sequence[JointSpec]) -> Tolerances:
    """Return the tolerances of `joints`: per-joint values override the section's, which override the defaults.

    Raises:
        InputError: A key or joint is unknown, a value is out of range, or `goal <= start <= path` does not hold.
    """
    common_values = section.read_fields(optional=(*_REVOLUTE.keys, *_PRISMATIC.keys, "joints")) if section else {}
    joint_sections = {}
    if "joints" in common_values:
        joint_sections = common_values["joints"].read_fields(optional=[joint.name for joint in joints])
    by_joint = {}
    for joint in joints:
        unit = _PRISMATIC if joint.is_prismatic else _REVOLUTE
        values = dict(common_values)
        if joint.name in joint_sections:
            values |= joint_sections[joint.name].read_fields(optional=unit.keys)
        by_joint[joint.name] = _read_joint_tolerance(joint.name, values, unit)
    return Tolerances(by_joint)


def _read_joint_tolerance(joint_name: str, values: dict[str, YamlReader], unit: _ToleranceUnit) -> JointTolerance:
    """Return one joint's tolerances. A missing value takes the default, clamped so that `goal <= start <= path`.

    A trajectory starts where the previous one ended, so a final error that `goal` accepts must also pass `start`.
    """
    sections = {kind: values[f"{kind}_{unit.suffix}"] for kind in _KINDS if f"{kind}_{unit.suffix}" in values}
    given = {}
    for kind, section in sections.items():
        maximum = unit.max_path if kind == "path" else unit.max_at_rest
        given[kind] = unit.scale * section.read_number(unit.minimum, maximum)
    for smaller, larger in (("goal", "start"), ("start", "path"), ("goal", "path")):
        if given.get(smaller, 0.0) > given.get(larger, math.inf):
            raise sections[larger].make_error(
                f"is {given[larger] / unit.scale:g} for {joint_name}, but must be at least {smaller}_{unit.suffix} "
                f"({given[smaller] / unit.scale:g}); raise it or omit it"
            )
    default_start = min(max(unit.default.start, given.get("goal", 0.0)), given.get("path", math.inf))
    start = given.get("start", default_start)
    goal = given.get("goal", min(unit.default.goal, start))
    path = given.get("path", max(unit.default.path, 2 * start))
    return JointTolerance(start=start, path=path, goal=goal)
