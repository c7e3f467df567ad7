"""How a setting is declared and validated."""

from dataclasses import Field, dataclass, field, fields
from typing import Any, cast

from flow_recognition.errors import InputError


@dataclass(frozen=True)
class SettingSpec:
    """The documentation and the valid values of a setting.

    Attributes:
        description: The help text.
        unit: The unit of the value, or an empty string.
        limits: The inclusive minimum and maximum of a numeric setting.
        choices: The valid values of a string setting. If empty, any string is valid.
    """

    description: str
    unit: str = ""
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()


def declare_setting[T](
    default: T,
    description: str,
    unit: str = "",
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
) -> T:
    """Declare a bool, int, float or str field of a `Settings` dataclass. `SettingSpec` describes the arguments."""
    return field(default=default, metadata={"spec": SettingSpec(description, unit, limits, choices)})


def get_setting_spec(setting_field: "Field[Any]") -> SettingSpec:
    """Return the specification of a field that `declare_setting` created."""
    return cast(SettingSpec, setting_field.metadata["spec"])


@dataclass(frozen=True)
class Settings:
    """Base class of the settings groups. The constructor raises `InputError` for a value outside its valid range."""

    def __post_init__(self) -> None:
        for setting_field in fields(self):
            name = setting_field.name
            spec = get_setting_spec(setting_field)
            value = getattr(self, name)
            if spec.limits:
                min_value, max_value = spec.limits
                if not min_value <= value <= max_value:
                    raise InputError(f"{name} must be from {min_value:g} to {max_value:g}, not {value}")
            if spec.choices and value not in spec.choices:
                raise InputError(f"{name} must be one of {', '.join(spec.choices)}, not {value!r}")
