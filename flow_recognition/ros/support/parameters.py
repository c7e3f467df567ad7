"""Declares node parameters from a `Settings` dataclass.

``generate_parameter_library`` is not used, because the same dataclass also defines the command-line options and the
reference page.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from typing import Any, get_type_hints

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from flow_recognition.errors import InputError
from flow_recognition.ros.support.rclpy_compat import get_parameter_overrides
from flow_recognition.settings import Settings, SettingSpec, get_setting_spec

TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}
_MIN_MISSPELLING_SIMILARITY = 0.8


def declare_settings[S: Settings](node: Node, settings_class: type[S]) -> S:
    """Declare a parameter for each field of ``settings_class``, and return the initial values.

    The parameters are read-only, so that a change which the node would ignore is rejected.

    Raises:
        InputError: If a value has the wrong type or is out of range.
    """
    return _declare_parameters(node, settings_class, read_only=True)


@dataclass
class _SettingsGroup:
    """The current values of one settings class, and its callbacks."""

    settings: Any
    on_change: Callable[[Any], None]
    validate: Callable[[Any], None] | None


class LiveSettings:
    """Parameters that may change while the node runs. Create at most one instance per node.

    Attributes:
        are_callbacks_enabled: If false, a change is only checked against its settings class, and stored.
    """

    def __init__(self, node: Node) -> None:
        self.are_callbacks_enabled = True
        self._node = node
        self._groups: list[_SettingsGroup] = []
        node.add_pre_set_parameters_callback(self._promote_integers)
        node.add_on_set_parameters_callback(self._validate_changes)
        node.add_post_set_parameters_callback(self._apply_changes)

    def declare[S: Settings](
        self,
        settings_class: type[S],
        on_change: Callable[[S], None],
        validate: Callable[[S], None] | None = None,
    ) -> S:
        """Declare a writable parameter for each field of ``settings_class``, and return the initial values.

        Args:
            settings_class: The dataclass that defines the parameters.
            on_change: Called with the new settings after a change is accepted.
            validate: Called with the requested settings. It rejects the change by raising `InputError`.
        """
        settings = _declare_parameters(self._node, settings_class, read_only=False)
        self._groups.append(_SettingsGroup(settings, on_change, validate))
        return settings

    def get_settings[S: Settings](self, settings_class: type[S]) -> S:
        """Return the current values of a declared ``settings_class``."""
        return next(group.settings for group in self._groups if isinstance(group.settings, settings_class))

    def _promote_integers(self, parameters: Sequence[Parameter]) -> list[Parameter]:
        """Convert integer values of float parameters, because ``ros2 param set NODE fov 30`` sends an integer."""
        promoted_parameters = []
        for parameter in parameters:
            if type(parameter.value) is int and type(self._node.get_parameter_or(parameter.name).value) is float:
                promoted_parameters.append(Parameter(parameter.name, value=float(parameter.value)))
            else:
                promoted_parameters.append(parameter)
        return promoted_parameters

    def _list_changes(self, parameters: Sequence[Parameter]) -> list[tuple[_SettingsGroup, Any]]:
        """Return each group that ``parameters`` affect, with its new settings."""
        changes = []
        for group in self._groups:
            field_names = vars(group.settings)
            values = {parameter.name: parameter.value for parameter in parameters if parameter.name in field_names}
            if values:
                changes.append((group, replace(group.settings, **values)))
        return changes

    def _validate_changes(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            for group, settings in self._list_changes(parameters):
                if group.validate and self.are_callbacks_enabled:
                    group.validate(settings)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply_changes(self, parameters: Sequence[Parameter]) -> None:
        for group, settings in self._list_changes(parameters):
            group.settings = settings
            if self.are_callbacks_enabled:
                group.on_change(settings)


def warn_of_misspelled_parameters(node: Node) -> None:
    """Log a warning for each parameter override whose name resembles a declared parameter.

    ROS silently ignores an override of an undeclared parameter. A dissimilar name may be intended for another node.
    """
    declared_names = node.list_parameters([], 0).names
    for name in get_parameter_overrides(node).keys() - declared_names:
        if "." in name:
            continue
        matches = get_close_matches(name, declared_names, n=1, cutoff=_MIN_MISSPELLING_SIMILARITY)
        if matches:
            node.get_logger().warning(f"There is no parameter {name!r}, so it is ignored. Did you mean {matches[0]!r}?")


def _declare_parameters[S: Settings](node: Node, settings_class: type[S], read_only: bool) -> S:
    field_types = get_type_hints(settings_class)
    initial_values = {
        field.name: _read_initial_value(node, field.name, field_types[field.name], field.default)
        for field in fields(settings_class)
    }
    settings = settings_class(**initial_values)
    for field in fields(settings_class):
        descriptor = _create_descriptor(get_setting_spec(field), field_types[field.name], read_only)
        node.declare_parameter(field.name, getattr(settings, field.name), descriptor, ignore_override=True)
    return settings


def _read_initial_value(node: Node, name: str, value_type: type[Any], default: Any) -> Any:
    """Return the override of the parameter ``name``, or else ``default``, converted to ``value_type``."""
    # YAML parses `speed:=2` and `source:=0` as integers, which only a dynamically typed declaration accepts.
    value: Any = node.declare_parameter(name, default, ParameterDescriptor(dynamic_typing=True)).value
    node.undeclare_parameter(name)
    if type(value) is value_type or (type(value) is int and value_type in (float, str)):
        return value_type(value)
    raise InputError(f"{name} must be {TYPE_DESCRIPTIONS[value_type]}, not {value!r}")


def _create_descriptor(spec: SettingSpec, value_type: type, read_only: bool) -> ParameterDescriptor:
    description = f"{spec.description} Unit: {spec.unit}." if spec.unit else spec.description
    descriptor = ParameterDescriptor(description=description, read_only=read_only)
    if spec.choices:
        descriptor.additional_constraints = f"One of: {', '.join(spec.choices)}."
    if spec.limits:
        min_value, max_value = map(value_type, spec.limits)
        if value_type is int:
            descriptor.integer_range = [IntegerRange(from_value=min_value, to_value=max_value)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=min_value, to_value=max_value)]
    return descriptor
