"""Typed values from a YAML file, with errors that name the line and the key."""

import math
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from flow_recognition.errors import InputError

_MAX_FILE_BYTES = 200_000
# An alias repeats a node in three bytes, so the file size alone does not bound the work.
_MAX_ITEM_COUNT = 500
_MAX_TEXT_LENGTH = 4096

_UNITS_BY_KEY_SUFFIX = {
    "_m": ("metres", ("m",)),
    "_m_s": ("metres per second", ("m/s",)),
    "_m_s2": ("metres per second squared", ("m/s2",)),
    "_deg": ("degrees", ("deg", "°")),
    "_deg_s": ("degrees per second", ("deg/s", "°/s")),
    "_deg_s2": ("degrees per second squared", ("deg/s2", "°/s2")),
}
"""The name of a key's unit, and the symbols that may follow its numbers."""


class YamlReader:
    """A YAML node and its key path. Every `read_*` method raises `InputError` if the node does not match.

    Scalars stay text until they are read, so `1e-2` is a number and `070` is not octal. Aliases are never expanded.

    Attributes:
        key: The key path, such as `object.size_m[0]`. It is empty for the root.
    """

    def __init__(self, path: Path, node: yaml.Node, key: str = "") -> None:
        self._path = path
        self._node = node
        self.key = key

    @classmethod
    def load_file(cls, path: Path) -> "YamlReader":
        """Return the reader of the file's root node."""
        try:
            with path.open("rb") as stream:
                content = stream.read(_MAX_FILE_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error
        if len(content) > _MAX_FILE_BYTES:
            raise InputError(f"{path}: is larger than {_MAX_FILE_BYTES // 1000} kB, the limit for a rig file")
        try:
            node = yaml.compose(content, yaml.SafeLoader)
        # PyYAML passes on the errors of chr() for an escape beyond Unicode.
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
            cause = " ".join(str(error).replace('"<byte string>", ', "").split())
            if "\N{NO-BREAK SPACE}".encode() in content:
                cause += " (the file contains a no-break space, U+00A0; replace it with a plain space)"
            raise InputError(f"{path}: is not valid YAML: {cause}") from error
        if node is None:
            raise InputError(f"{path}: is empty")
        return cls(path, node)

    @property
    def unit_symbols(self) -> tuple[str, ...]:
        """The spellings of the key's unit that may follow a number. Empty for a key without a unit."""
        return self._get_unit()[1]

    def make_error(self, cause: str) -> InputError:
        """Return an error that prefixes `cause` with the file, the line and the key."""
        return InputError(f"{self._path}, line {self._node.start_mark.line + 1}: {self.key or 'the file'} {cause}")

    def read_mapping(self) -> dict[str, "YamlReader"]:
        """Return the entries of a mapping with any keys."""
        if not isinstance(self._node, yaml.MappingNode):
            raise self.make_error("must be a mapping of keys to values")
        self._validate_item_count()
        entries: dict[str, YamlReader] = {}
        for key_node, value_node in self._node.value:
            name = YamlReader(self._path, key_node, f"a key of {self.key or 'the file'}").read_text()
            entry = YamlReader(self._path, value_node, self._get_child_key(name))
            if name in entries:
                raise entry.make_error("is given twice")
            entries[name] = entry
        return entries

    def read_fields(self, required: Sequence[str] = (), optional: Sequence[str] = ()) -> dict[str, "YamlReader"]:
        """Return the entries of a mapping that has every `required` key and otherwise only `optional` keys."""
        entries = self.read_mapping()
        known_names = [*required, *optional]
        for name, entry in entries.items():
            if name not in known_names:
                matches = get_close_matches(name, known_names, 1)
                hint = f"did you mean {matches[0]}?" if matches else f"the keys here are {', '.join(known_names)}"
                raise entry.make_error(f"is not a known key; {hint}")
        for name in required:
            if name not in entries:
                raise InputError(f"{self._path}: {self._get_child_key(name)} is missing, and has no default")
        return entries

    def select_key(self, alternatives: Sequence[str]) -> str:
        """Return the one key of `alternatives` that the mapping has."""
        entries = self.read_mapping()
        present_names = [name for name in alternatives if name in entries]
        if len(present_names) != 1:
            raise self.make_error(f"needs exactly one of {', '.join(alternatives)}")
        return present_names[0]

    def __iter__(self) -> Iterator["YamlReader"]:
        """Iterate over the items of a list."""
        if not isinstance(self._node, yaml.SequenceNode):
            raise self.make_error("must be a list, such as [a, b], or [] for none")
        self._validate_item_count()
        return (YamlReader(self._path, node, f"{self.key}[{index}]") for index, node in enumerate(self._node.value))

    def read_text(self) -> str:
        """Return a non-empty scalar without surrounding whitespace."""
        is_scalar = isinstance(self._node, yaml.ScalarNode) and not self._node.tag.endswith(":null")
        text = str(self._node.value).strip() if is_scalar else ""
        if not text:
            raise self.make_error("needs a single value")
        if len(text) > _MAX_TEXT_LENGTH:
            raise self.make_error(f"has {len(text)} characters; the limit is {_MAX_TEXT_LENGTH}")
        if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
            raise self.make_error(f"contains a NUL or a surrogate: {text[:40]!r}")
        return text

    def read_number(self, minimum: float, maximum: float) -> float:
        """Return a number in [minimum, maximum]. The key's unit may follow it, as in `0.5 deg`."""
        text = self.read_text()
        unit_name, symbols = self._get_unit()
        symbol = next((symbol for symbol in symbols if text.endswith(symbol)), "")
        try:
            value = float(text.removesuffix(symbol))
        except ValueError:
            value = math.nan
        if not minimum <= value <= maximum:
            unit_hint = f" (in {unit_name})" if unit_name else ""
            raise self.make_error(f"must be a number from {minimum:g} to {maximum:g}{unit_hint}, not {text[:40]!r}")
        return value

    def read_vector(self, length: int, minimum: float, maximum: float) -> NDArray[np.float64]:
        """Return a list of `length` numbers in [minimum, maximum]."""
        if not isinstance(self._node, yaml.SequenceNode) or len(self._node.value) != length:
            raise self.make_error(f"must be a list of {length} numbers, with commas between and points for decimals")
        return np.array([item.read_number(minimum, maximum) for item in self])

    def read_interval(self, minimum: float, maximum: float) -> tuple[float, float]:
        """Return a list of two increasing numbers in [minimum, maximum]."""
        lower, upper = self.read_vector(2, minimum, maximum)
        if lower >= upper:
            raise self.make_error(f"must be [lowest, highest], not [{lower:g}, {upper:g}]")
        return float(lower), float(upper)

    def _get_unit(self) -> tuple[str, tuple[str, ...]]:
        key = self.key.rpartition("[")[0] if self.key.endswith("]") else self.key
        return next((unit for suffix, unit in _UNITS_BY_KEY_SUFFIX.items() if key.endswith(suffix)), ("", ()))

    def _get_child_key(self, name: str) -> str:
        return f"{self.key}.{name}" if self.key else name

    def _validate_item_count(self) -> None:
        if len(self._node.value) > _MAX_ITEM_COUNT:
            raise self.make_error(f"has {len(self._node.value)} entries; the limit is {_MAX_ITEM_COUNT}")
