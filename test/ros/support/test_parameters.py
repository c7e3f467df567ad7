from dataclasses import dataclass

import pytest
from rclpy.parameter import Parameter

from flow_recognition.errors import InputError
from flow_recognition.ros.support.parameters import declare_settings
from flow_recognition.settings import Settings, declare_setting


@dataclass(frozen=True)
class ExampleSettings(Settings):
    rate: float = declare_setting(2.5, "Update rate.", "Hz", (1, 10))
    count: int = declare_setting(3, "Number of items.", "", (1, 1e3))
    mode: str = declare_setting("a", "Operating mode.", choices=("a", "b"))
    name: str = declare_setting("", "Display name.")
    enabled: bool = declare_setting(False, "Enable the feature.")


def create_node_with_overrides(ros, *assignments):
    arguments = []
    for assignment in assignments:
        arguments += ["-p", assignment]
    return ros.create_node("example", *arguments)


def test_declare_settings_sets_defaults_descriptions_and_ranges(ros):
    node = create_node_with_overrides(ros)
    assert declare_settings(node, ExampleSettings) == ExampleSettings()
    rate, count, mode = node.describe_parameters(["rate", "count", "mode"])
    assert rate.description == "Update rate. Unit: Hz."
    assert [(limits.from_value, limits.to_value) for limits in rate.floating_point_range] == [(1, 10)]
    assert [(limits.from_value, limits.to_value) for limits in count.integer_range] == [(1, 1000)]
    assert mode.additional_constraints == "One of: a, b."


def test_declare_settings_converts_integer_to_float_or_string(ros):
    node = create_node_with_overrides(ros, "rate:=4", "name:=0", "enabled:=true")
    assert declare_settings(node, ExampleSettings) == ExampleSettings(rate=4.0, name="0", enabled=True)
    assert node.get_parameter("rate").type_ == Parameter.Type.DOUBLE


@pytest.mark.parametrize(
    ("assignment", "expected_error"),
    [
        ("rate:=11.0", "rate must be from 1 to 10, not 11.0"),
        ("rate:=.nan", "rate must be from 1 to 10, not nan"),
        ("rate:=fast", "rate must be a number, not 'fast'"),
        ("count:=2.5", "count must be an integer, not 2.5"),
        ("count:=true", "count must be an integer, not True"),
        ("mode:=c", "mode must be one of a, b, not 'c'"),
        ("enabled:=1", "enabled must be true or false, not 1"),
    ],
)
def test_declare_settings_rejects_invalid_value(ros, assignment, expected_error):
    with pytest.raises(InputError, match=expected_error):
        declare_settings(create_node_with_overrides(ros, assignment), ExampleSettings)


def test_declare_settings_makes_parameters_read_only(ros):
    node = create_node_with_overrides(ros)
    declare_settings(node, ExampleSettings)
    [result] = node.set_parameters([Parameter("rate", value=3.0)])
    assert not result.successful
    assert "read-only" in result.reason
