"""Detect a file that ends before its container says it does.

FFmpeg decodes what is left of such a file and reports a normal end. Frame counts in headers are too often wrong to
detect this, but the byte lengths of a container's top-level elements are exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from flow_recognition.errors import InputError

_HEADER_BYTES = 32

_RIFF_UNKNOWN_LENGTH = 0xFFFFFFFF  # The file was written to a pipe, or never finalized.

_MP4_BOX_TYPES = frozenset(b"ftyp styp moov mdat moof mfra sidx prft emsg free skip wide uuid meta".split())
_MP4_EXTENDED_LENGTH = 1  # A 64-bit length follows the box type.

_MATROSKA_MAGIC = b"\x1a\x45\xdf\xa3"
_MATROSKA_ONE_BYTE_IDS = b"\xec\xbf\xe7\xa3\xa0"  # Void, CRC-32, Timestamp, SimpleBlock, BlockGroup.

_SQLITE_MAGIC = b"SQLite format 3\0"
_SQLITE_MAX_PAGE_BYTES = 65536  # Stored as 1.


@dataclass(frozen=True)
class Truncation:
    """A file that ends inside a top-level element.

    Attributes:
        size_bytes: The size of the file.
        expected_bytes: The offset at which its last element should end.
        is_incremental: The file is a fragmented MP4 or an unfinalized Matroska file. Recorders write these so that
            all earlier frames stay valid when recording is interrupted.
    """

    size_bytes: int
    expected_bytes: int
    is_incremental: bool

    def __str__(self) -> str:
        return f"the file is truncated: it has {self.size_bytes:,} of at least {self.expected_bytes:,} bytes"


class _Element(NamedTuple):
    length_bytes: int
    """The distance to the next element, or 0 if the header does not state it."""
    is_incremental: bool = False


def find_truncation(path: Path) -> Truncation | None:
    """Return the truncation of an AVI, MP4, Matroska or SQLite file. Return None for a complete or any other file."""
    size_bytes = path.stat().st_size
    offset = 0
    is_incremental = False
    with path.open("rb") as file:
        parse_element = _select_element_parser(file.read(_HEADER_BYTES))
        while parse_element is not None and offset < size_bytes:
            file.seek(offset)
            element = parse_element(file.read(_HEADER_BYTES))
            if element.length_bytes == 0:
                break
            offset += element.length_bytes
            is_incremental |= element.is_incremental
    return Truncation(size_bytes, offset, is_incremental) if offset > size_bytes else None


def check_not_truncated(path: Path) -> None:
    """Raise `InputError` if `path` is a truncated AVI, MP4, Matroska or SQLite file."""
    truncation = find_truncation(path)
    if truncation is not None:
        raise InputError(str(truncation))


def has_container_signature(path: Path) -> bool:
    """Return whether `path` starts like an AVI, MP4 or Matroska file."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return header[8:12] == b"AVI " or _select_element_parser(header) in (_parse_mp4_box, _parse_matroska_element)


def _select_element_parser(header: bytes) -> Callable[[bytes], _Element] | None:
    if header[4:8] in _MP4_BOX_TYPES:
        return _parse_mp4_box
    if header.startswith(b"RIFF"):
        return _parse_riff_chunk
    if header.startswith(_MATROSKA_MAGIC):
        return _parse_matroska_element
    if header.startswith(_SQLITE_MAGIC):
        return _parse_sqlite_header
    return None


def _parse_riff_chunk(header: bytes) -> _Element:
    length_bytes = int.from_bytes(header[4:8], "little")
    if not header.startswith(b"RIFF") or length_bytes == _RIFF_UNKNOWN_LENGTH:
        return _Element(0)
    return _Element(8 + length_bytes)


def _parse_mp4_box(header: bytes) -> _Element:
    box_type = header[4:8]
    if box_type not in _MP4_BOX_TYPES:
        return _Element(0)
    length_bytes = int.from_bytes(header[:4], "big")
    if length_bytes == _MP4_EXTENDED_LENGTH:
        length_bytes = int.from_bytes(header[8:16], "big")
    return _Element(length_bytes, is_incremental=box_type == b"moof")


def _parse_matroska_element(header: bytes) -> _Element:
    if header[0] >> 4 == 0b0001:  # The prefix of a four-byte ID, which the top-level elements have.
        id_bytes = 4
    elif header[0] in _MATROSKA_ONE_BYTE_IDS:
        id_bytes = 1
    else:
        return _Element(0)
    if id_bytes >= len(header) or header[id_bytes] == 0:
        return _Element(0)
    # The length is a variable-size integer: the position of its first set bit gives its byte count.
    field_bytes = 9 - header[id_bytes].bit_length()
    header_bytes = id_bytes + field_bytes
    unknown_length = (1 << 7 * field_bytes) - 1
    payload_bytes = int.from_bytes(header[id_bytes:header_bytes], "big") & unknown_length
    if payload_bytes == unknown_length:  # A live recording: continue with the child elements.
        return _Element(header_bytes, is_incremental=True)
    return _Element(header_bytes + payload_bytes)


def _parse_sqlite_header(header: bytes) -> _Element:
    if not header.startswith(_SQLITE_MAGIC):
        return _Element(0)
    page_bytes = int.from_bytes(header[16:18], "big")
    page_count = int.from_bytes(header[28:32], "big")
    return _Element(page_count * (_SQLITE_MAX_PAGE_BYTES if page_bytes == 1 else page_bytes))
