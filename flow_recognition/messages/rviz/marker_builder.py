"""A builder of `MarkerArray` messages that satisfy RViz's validation."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.geometry import make_point_message, make_pose_message, make_vector_message
from flow_recognition.views.canvas import WHITE, Colour

type MarkerColour = Colour | list[Colour]
"""One colour for the whole marker, or a list with one per point."""

_DEFAULT_LIFETIME_S = 2
"""Markers expire, because a node that is killed cannot delete them."""

# Constants of `visualization_msgs/Marker`.
_LINE_STRIP = 4
_LINE_LIST = 5
_SPHERE_LIST = 7
_TEXT_VIEW_FACING = 9
_TRIANGLE_LIST = 11
_ADD = 0
_DELETE = 2
_DELETE_ALL = 3

_IDS_PER_TYPE = 10_000
"""An ID never changes its marker type, because RViz would have to recreate the marker."""

_MIN_POINT_COUNTS = {_LINE_STRIP: 2, _LINE_LIST: 2, _SPHERE_LIST: 1, _TRIANGLE_LIST: 3}
"""By marker type. RViz reports an error for fewer points."""
_EMPTY_DATA = np.zeros(0, np.uint8)


class MarkerArrayBuilder:
    """Builds a `MarkerArray` that updates the earlier markers of its topic in place.

    The n-th marker of a namespace and type always has the same ID. `MarkerHistory` deletes the IDs that are unused.

    Points are rows of x, y and z, and all lengths are in metres. RViz can hide markers by their `namespace`.

    Args:
        factory: Creates the messages.
        header: The header of every marker.
        lifetime_s: The time until the markers expire. With 0 they never expire, and the array starts with `DELETEALL`,
            because nothing else would remove those of an earlier process. Use that only for infrequent messages.
    """

    def __init__(self, factory: MessageFactory, header: Message, lifetime_s: int = _DEFAULT_LIFETIME_S) -> None:
        self._factory = factory
        self._get_colour_message = cache(partial(_make_colour_message, factory))
        self._default_fields = {
            "header": header,
            "ns": "",
            "type": 0,
            "action": _ADD,
            "pose": make_pose_message(factory),
            "scale": make_vector_message(factory, 1, 1, 1),
            "color": self._get_colour_message(WHITE),
            "lifetime": factory("builtin_interfaces/msg/Duration", sec=lifetime_s, nanosec=0),
            "frame_locked": False,
            "points": [],
            "colors": [],
            "texture_resource": "",
            "texture": factory("sensor_msgs/msg/CompressedImage", header=header, format="", data=_EMPTY_DATA),
            "uv_coordinates": [],
            "text": "",
            "mesh_resource": "",
            "mesh_file": factory("visualization_msgs/msg/MeshFile", filename="", data=_EMPTY_DATA),
            "mesh_use_embedded_materials": False,
        }
        self._markers: list[Message] = []
        self._marker_counts: Counter[tuple[str, int]] = Counter()
        self._is_persistent = lifetime_s == 0

    def add_line(self, namespace: str, points: ArrayLike, width: float, colour: MarkerColour) -> None:
        """Add a polyline through `points`."""
        scale = make_vector_message(self._factory, x=width)
        self._add_point_marker(namespace, _LINE_STRIP, points, colour, scale=scale)

    def add_segments(self, namespace: str, end_points: ArrayLike, width: float, colour: MarkerColour) -> None:
        """Add a line segment for each pair of `end_points`."""
        scale = make_vector_message(self._factory, x=width)
        self._add_point_marker(namespace, _LINE_LIST, end_points, colour, scale=scale)

    def add_triangles(self, namespace: str, vertices: ArrayLike, vertex_colours: list[Colour]) -> None:
        """Add a triangle for each triple of `vertices`. RViz disables lighting only with per-vertex colours."""
        self._add_point_marker(namespace, _TRIANGLE_LIST, vertices, vertex_colours)

    def add_spheres(self, namespace: str, centres: ArrayLike, diameter: float, colour: MarkerColour) -> None:
        """Add a sphere at each of `centres`."""
        scale = make_vector_message(self._factory, diameter, diameter, diameter)
        self._add_point_marker(namespace, _SPHERE_LIST, centres, colour, scale=scale)

    def add_text(
        self, namespace: str, text: str, centre: Sequence[float], height: float, colour: Colour = WHITE
    ) -> None:
        """Add `text`, converted to ASCII, unless it is blank."""
        ascii_text = _convert_to_ascii(text).strip()
        if not ascii_text:
            return
        self._add_marker(
            namespace,
            _TEXT_VIEW_FACING,
            text=ascii_text,
            pose=make_pose_message(self._factory, *centre),
            # RViz 2 takes the width of a space from scale.x, in half units. Its default is a metre wide.
            scale=make_vector_message(self._factory, x=height / 2, z=height),
            color=self._get_colour_message(colour),
        )

    def add_deletion(self, namespace: str, marker_id: int) -> None:
        """Delete a marker of an earlier message. Viewers ignore an ID that they do not have."""
        self._markers.append(self._make_marker(ns=namespace, id=marker_id, action=_DELETE))

    def to_message(self) -> Message:
        """Return the `MarkerArray`. Without markers, it deletes all earlier ones."""
        markers = self._markers
        if self._is_persistent or not markers:
            markers = [self._make_marker(id=0, action=_DELETE_ALL), *markers]
        return self._factory("visualization_msgs/msg/MarkerArray", markers=markers)

    def _add_point_marker(
        self, namespace: str, marker_type: int, points: ArrayLike, colour: MarkerColour, **fields: Message
    ) -> None:
        """Add a marker that is defined by `points`, unless there are too few for `marker_type`."""
        coordinates = np.reshape(points, (-1, 3)).tolist()
        if len(coordinates) < _MIN_POINT_COUNTS[marker_type]:
            return
        if isinstance(colour, list):
            fields["colors"] = [self._get_colour_message(point_colour) for point_colour in colour]
        else:
            fields["color"] = self._get_colour_message(colour)
        point_messages = [make_point_message(self._factory, x, y, z) for x, y, z in coordinates]
        self._add_marker(namespace, marker_type, points=point_messages, **fields)

    def _add_marker(self, namespace: str, marker_type: int, **fields: Message) -> None:
        """Add a marker with the next ID of its namespace and type."""
        marker_id = marker_type * _IDS_PER_TYPE + self._marker_counts[namespace, marker_type]
        self._marker_counts[namespace, marker_type] += 1
        self._markers.append(self._make_marker(ns=namespace, id=marker_id, type=marker_type, **fields))

    def _make_marker(self, **fields: Message) -> Message:
        """Return a `Marker`. `fields` override the defaults."""
        return self._factory("visualization_msgs/msg/Marker", **(self._default_fields | fields))


class MarkerHistory:
    """The IDs that one topic has used. It deletes the markers that a new `MarkerArray` does not update.

    Every array repeats all deletions, so a subscriber that misses a message is correct again after the next one. IDs
    are reused, which bounds the number of deletions.
    """

    def __init__(self, factory: MessageFactory) -> None:
        self._factory = factory
        self._used_keys: set[tuple[str, int]] = set()

    def append_deletions(self, marker_array: Message) -> None:
        """Append a `DELETE` marker to the output of a `MarkerArrayBuilder` for each earlier ID that it lacks."""
        first_marker = marker_array.markers[0]
        current_keys = {(marker.ns, marker.id) for marker in marker_array.markers if marker.action == _ADD}
        stale_keys = self._used_keys - current_keys
        self._used_keys |= current_keys
        if not stale_keys or first_marker.action == _DELETE_ALL:
            return
        builder = MarkerArrayBuilder(self._factory, first_marker.header)
        for namespace, marker_id in sorted(stale_keys):
            builder.add_deletion(namespace, marker_id)
        marker_array.markers.extend(builder.to_message().markers)


def _make_colour_message(factory: MessageFactory, colour: Colour) -> Message:
    """Return an opaque `ColorRGBA`."""
    red, green, blue = colour
    return factory("std_msgs/msg/ColorRGBA", r=float(red), g=float(green), b=float(blue), a=1.0)


def _convert_to_ascii(text: str) -> str:
    """Return `text` without accents, and with "?" for other unprintable or non-ASCII characters.

    RViz looks up each byte in a font that has only ASCII.
    """
    decomposed_text = unicodedata.normalize("NFKD", text)
    base_characters = [character for character in decomposed_text if not unicodedata.combining(character)]
    return "".join(character if " " <= character <= "~" else "?" for character in base_characters)
