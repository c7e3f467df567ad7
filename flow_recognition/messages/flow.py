"""A flow field as ``sensor_msgs/Image`` messages: ``flow``, ``motion_mask`` and ``flow/appearance``.

See docs/reference/ros.md. The appearance is a separate message because subscribers of ``flow`` may rely on its height,
and on zeros in its unused pixels.
"""

import struct
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from flow_recognition.errors import InputError
from flow_recognition.flow.field import APPEARANCE_CHANNEL_COUNT, IDENTITY_AFFINE, FlowField, compute_max_cell_count
from flow_recognition.frames.frame import check_frame_size
from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.images import make_image_message
from flow_recognition.settings import FlowSettings

MAGIC = b"FLOW"
VERSION = 1
ENCODING = "16SC2"
_METADATA_STRUCT = struct.Struct("<4s8HI3d")
_AFFINE_STRUCT = struct.Struct("<6f")
_PIXEL_BYTES = 4
_MIN_INTERVAL_S = 1e-6
_MAX_CAMERA_STRAIN = 0.4  # Of the linear part of the camera's affine warp, against the identity.

# The bits of a ``motion_mask`` pixel. A viewer shows all, and a threshold at 128 leaves the silhouette.
_SILHOUETTE_BITS = 0b1001_1111
_CERTAIN_BIT = 0b0100_0000
_SUBJECT_BIT = 0b0010_0000
_SILHOUETTE_THRESHOLD = 128

_APPEARANCE_MAGIC = b"APPR"
_APPEARANCE_VERSION = 1
_APPEARANCE_ENCODING = "8SC1"  # The channels are interleaved in a row, since Python's cv_bridge converts at most four.
_APPEARANCE_METADATA_STRUCT = struct.Struct("<4s7H")


class _Metadata(NamedTuple):
    """The start of the image's first row, in the order of `_METADATA_STRUCT`.

    `width`, `height` and `cell` are the sizes of the camera image and of a grid cell, in pixels. `column`, `row`,
    `column_count` and `row_count` give the rectangle of stored vectors, in cells. `interval` is the frame interval in
    seconds. `cells`, `noise` and `max_gap` are the `FlowSettings`.
    """

    magic: bytes
    version: int
    width: int
    height: int
    cell: int
    column: int
    row: int
    column_count: int
    row_count: int
    cells: int
    interval: float
    noise: float
    max_gap: float


class _AppearanceMetadata(NamedTuple):
    """The start of the first row of ``flow/appearance``, in the order of `_APPEARANCE_METADATA_STRUCT`.

    The grid's size is 0x0 if the field has no appearance. `column`, `row`, `column_count` and `row_count` give the
    stored rectangle. All are in blocks.
    """

    magic: bytes
    version: int
    grid_column_count: int = 0
    grid_row_count: int = 0
    column: int = 0
    row: int = 0
    column_count: int = 0
    row_count: int = 0

    @property
    def grid_slices(self) -> tuple[slice, slice]:
        """Row slice and column slice of the stored rectangle within the grid."""
        return slice(self.row, self.row + self.row_count), slice(self.column, self.column + self.column_count)


def make_flow_message(factory: MessageFactory, header: Message, field: FlowField, settings: FlowSettings) -> Message:
    """Return a ``flow`` image: a row of metadata above the vectors of the moving rectangle."""
    row_count, column_count = field.mask.shape
    geometry = (*field.size, field.cell, *field.origin, column_count, row_count)
    metadata_bytes = _METADATA_STRUCT.pack(
        MAGIC, VERSION, *geometry, settings.cells, field.interval, settings.noise, settings.max_gap
    )
    affine = IDENTITY_AFFINE if field.camera is None else field.camera
    affine_bytes = _AFFINE_STRUCT.pack(*affine.ravel())
    metadata_row = np.frombuffer(metadata_bytes + affine_bytes, "<i2").reshape(-1, 2)
    pixels = np.zeros((1 + row_count, max(column_count, len(metadata_row)), 2), np.int16)
    pixels[0, : len(metadata_row)] = metadata_row
    pixels[1:, :column_count] = field.vectors
    return make_image_message(factory, header, pixels, ENCODING)


def make_mask_message(factory: MessageFactory, header: Message, field: FlowField) -> Message:
    """Return a ``motion_mask`` image: the silhouette at two pixels per cell, with the cell's mask in one bit."""
    pixels = (field.to_dense_mask() & _CERTAIN_BIT).repeat(2, axis=1).repeat(2, axis=0)
    if field.silhouette is not None:
        subject = field.silhouette if field.subject is None else field.subject
        pixels |= (field.silhouette & _SILHOUETTE_BITS) | (subject & _SUBJECT_BIT)
    return make_image_message(factory, header, pixels, "mono8")


def make_appearance_message(factory: MessageFactory, header: Message, field: FlowField) -> Message:
    """Return a ``flow/appearance`` image: a row of metadata above the bounding rectangle of the non-zero blocks."""
    appearance = field.appearance
    if appearance is None:
        metadata = _AppearanceMetadata(_APPEARANCE_MAGIC, _APPEARANCE_VERSION)
        values = np.zeros((0, 0), np.int8)
    else:
        grid_row_count, grid_column_count, _ = appearance.shape
        rectangle = cv2.boundingRect(np.asarray(appearance.any(axis=2), np.uint8))
        metadata = _AppearanceMetadata(
            _APPEARANCE_MAGIC, _APPEARANCE_VERSION, grid_column_count, grid_row_count, *rectangle
        )
        values_shape = metadata.row_count, metadata.column_count * APPEARANCE_CHANNEL_COUNT
        values = appearance[metadata.grid_slices].reshape(values_shape)
    metadata_row = np.frombuffer(_APPEARANCE_METADATA_STRUCT.pack(*metadata), np.int8)
    row_count, row_length = values.shape
    pixels = np.zeros((1 + row_count, max(row_length, len(metadata_row))), np.int8)
    pixels[0, : len(metadata_row)] = metadata_row
    pixels[1:, :row_length] = values
    return make_image_message(factory, header, pixels, _APPEARANCE_ENCODING)


def read_flow(
    flow: Message, mask: Message | None, time: float, appearance: Message | None = None
) -> tuple[FlowField, FlowSettings]:
    """Return the flow field at `time` seconds, and the settings that it was measured with.

    Without `mask`, every cell that has a vector counts as moving, and there is no silhouette. Without `appearance`, the
    ``flow/appearance`` message with the same stamp, the field's appearance is None.

    Raises:
        InputError: A message is malformed, or does not come from ``flow_node``.
    """
    data = _read_rows(flow, ENCODING, _PIXEL_BYTES)
    metadata = _read_metadata(data)
    settings = FlowSettings(cells=metadata.cells, noise=metadata.noise, max_gap=metadata.max_gap)
    empty_field = FlowField.create_empty(time, metadata.interval, (metadata.width, metadata.height), metadata.cell)
    _check_geometry(metadata, empty_field, flow)

    vector_bytes = data[1:, : metadata.column_count * _PIXEL_BYTES].tobytes()
    vectors = np.frombuffer(vector_bytes, "<i2").astype(np.int16).reshape(metadata.row_count, metadata.column_count, 2)
    moving_mask = _create_mask(vectors.any(axis=2))
    affine = _read_ego_motion(data, empty_field.size)
    field = replace(
        empty_field, origin=(metadata.column, metadata.row), vectors=vectors, mask=moving_mask, camera=affine
    )
    if mask is not None:
        field = _attach_mask(field, mask)
    if appearance is not None:
        field = replace(field, appearance=_read_appearance(appearance, field.block_shape))
    return field, settings


def _check_geometry(metadata: _Metadata, field: FlowField, flow: Message) -> None:
    """Check that the grid is within its limit, and that the stored rectangle fits both the grid and the message."""
    row_count, column_count = field.grid_shape
    max_cell_count = compute_max_cell_count(field.size, metadata.cells)
    if row_count * column_count > max_cell_count:
        raise InputError(
            f"the flow field's {column_count}x{row_count} grid exceeds the limit of {max_cell_count} cells"
        )
    rectangle_size = f"{metadata.column_count}x{metadata.row_count}"
    rectangle = f"the flow field's {rectangle_size} rectangle at column {metadata.column}, row {metadata.row}"
    if metadata.row + metadata.row_count > row_count or metadata.column + metadata.column_count > column_count:
        raise InputError(f"{rectangle} does not fit its {column_count}x{row_count} grid")
    if metadata.row_count != flow.height - 1 or metadata.column_count > flow.width:
        raise InputError(f"{rectangle}, with one row of metadata, does not fit the {flow.width}x{flow.height} message")


def _read_metadata(data: NDArray[np.uint8]) -> _Metadata:
    metadata_row = data[:1].tobytes()
    if len(metadata_row) < _METADATA_STRUCT.size + _AFFINE_STRUCT.size or not metadata_row.startswith(MAGIC):
        raise InputError("the image has no row of flow metadata; it must come from flow_node")
    metadata = _Metadata(*_METADATA_STRUCT.unpack_from(metadata_row))
    if metadata.version != VERSION:
        raise InputError(f"the flow encoding is version {metadata.version}, but this program reads version {VERSION}")
    check_frame_size(metadata.width, metadata.height)
    is_interval_valid = metadata.interval == 0 or _MIN_INTERVAL_S <= metadata.interval <= metadata.max_gap
    if not is_interval_valid:
        raise InputError(
            f"the flow field's interval is {metadata.interval:g} s; "
            f"it must be 0, or from {_MIN_INTERVAL_S:g} to {metadata.max_gap:g} s"
        )
    max_cell_px = min(metadata.width, metadata.height)
    if not 0 < metadata.cell <= max_cell_px:
        raise InputError(f"the flow field's cell size is {metadata.cell} pixels; it must be from 1 to {max_cell_px}")
    return metadata


def _read_ego_motion(data: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.float32] | None:
    """Return the (2, 3) affine warp of the camera's ego-motion, or None if the camera is static."""
    coefficients = _AFFINE_STRUCT.unpack_from(data[:1].tobytes(), _METADATA_STRUCT.size)
    affine = np.array(coefficients, np.float32).reshape(2, 3)
    max_deviations = (_MAX_CAMERA_STRAIN, _MAX_CAMERA_STRAIN, max(size))
    if not (np.abs(affine - IDENTITY_AFFINE) <= max_deviations).all():
        raise InputError(
            f"the flow field's ego-motion {affine.tolist()} is implausible; its linear part must be within "
            f"{_MAX_CAMERA_STRAIN} of the identity, and its translation at most {max(size)} pixels"
        )
    return None if (affine == IDENTITY_AFFINE).all() else affine


def _attach_mask(field: FlowField, mask: Message) -> FlowField:
    """Return `field` with the cell mask, the silhouette and the subject mask of a ``motion_mask`` message."""
    pixels = _read_rows(mask, "mono8", 1)
    row_count, column_count = field.grid_shape
    if pixels.shape != (2 * row_count, 2 * column_count):
        raise InputError(
            f"the motion mask is {mask.width}x{mask.height}, but the flow needs {2 * column_count}x{2 * row_count}"
        )
    is_certain = (pixels[::2, ::2][field.grid_slices] & _CERTAIN_BIT) > 0
    field = replace(field, mask=_create_mask(is_certain))
    silhouette = pixels >= _SILHOUETTE_THRESHOLD
    if not silhouette.any():
        return field
    return replace(field, silhouette=_create_mask(silhouette), subject=_create_mask((pixels & _SUBJECT_BIT) > 0))


def _read_appearance(image: Message, block_shape: tuple[int, int]) -> NDArray[np.int8] | None:
    """Return the `FlowField.appearance` in a ``flow/appearance`` message, whose grid must have `block_shape`."""
    data = _read_rows(image, _APPEARANCE_ENCODING, 1)
    metadata = _read_appearance_metadata(data)
    grid_shape = metadata.grid_row_count, metadata.grid_column_count
    grid_size = f"{metadata.grid_column_count}x{metadata.grid_row_count}"
    if grid_shape not in (block_shape, (0, 0)):
        row_count, column_count = block_shape
        raise InputError(f"the appearance's grid is {grid_size} blocks, but the flow needs {column_count}x{row_count}")
    rectangle_size = f"{metadata.column_count}x{metadata.row_count}"
    rectangle = f"the appearance's {rectangle_size} rectangle at column {metadata.column}, row {metadata.row}"
    row_slice, column_slice = metadata.grid_slices
    if row_slice.stop > metadata.grid_row_count or column_slice.stop > metadata.grid_column_count:
        raise InputError(f"{rectangle} does not fit its {grid_size} grid")
    row_length = metadata.column_count * APPEARANCE_CHANNEL_COUNT
    if metadata.row_count != image.height - 1 or row_length > image.width:
        message_size = f"{image.width}x{image.height}"
        raise InputError(f"{rectangle}, with one row of metadata, does not fit the {message_size} message")
    if grid_shape == (0, 0):
        return None
    appearance = np.zeros((*block_shape, APPEARANCE_CHANNEL_COUNT), np.int8)
    values = data[1:, :row_length].view(np.int8)
    rectangle_shape = metadata.row_count, metadata.column_count, APPEARANCE_CHANNEL_COUNT
    appearance[metadata.grid_slices] = values.reshape(rectangle_shape)
    return appearance


def _read_appearance_metadata(data: NDArray[np.uint8]) -> _AppearanceMetadata:
    metadata_row = data[:1].tobytes()
    if len(metadata_row) < _APPEARANCE_METADATA_STRUCT.size or not metadata_row.startswith(_APPEARANCE_MAGIC):
        raise InputError("the image has no row of appearance metadata; it must come from flow_node")
    metadata = _AppearanceMetadata(*_APPEARANCE_METADATA_STRUCT.unpack_from(metadata_row))
    if metadata.version != _APPEARANCE_VERSION:
        raise InputError(
            f"the appearance encoding is version {metadata.version}, "
            f"but this program reads version {_APPEARANCE_VERSION}"
        )
    return metadata


def _create_mask(is_set: ArrayLike) -> NDArray[np.uint8]:
    return np.asarray(is_set, np.uint8) * np.uint8(255)


def _read_rows(image: Message, encoding: str, pixel_bytes: int) -> NDArray[np.uint8]:
    """Return the bytes of every row, without padding."""
    if image.encoding != encoding or (image.is_bigendian and pixel_bytes > 1):
        raise InputError(f"the image must be little-endian {encoding} from flow_node; this is {image.encoding!r}")
    data = np.frombuffer(image.data, np.uint8)
    expected_length = image.step * image.height
    if image.step < image.width * pixel_bytes or data.size < expected_length:
        raise InputError(
            f"the {image.width}x{image.height} {encoding} image is truncated: "
            f"its step is {image.step} and its data has {data.size} bytes"
        )
    return data[:expected_length].reshape(image.height, image.step)[:, : image.width * pixel_bytes]
