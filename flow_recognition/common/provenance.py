"""Identify the files that this package wrote, so that an output replaces only an earlier output of its kind.

A model states its kind in its envelope. An overlay or a plot carries a signature in its metadata.
"""

import json
import zipfile
from pathlib import Path

from flow_recognition.common.paths import stat_path
from flow_recognition.errors import InputError

ENVELOPE_NAME = "envelope.json"
"""The member of a model archive that holds its kind, version and header."""
OVERLAY_KIND = "overlay"
PLOT_KIND = "plot"

_SIGNATURE_SEARCH_BYTES = 2**20  # PNG, JPEG and SVG have their metadata near the start; MP4 and PDF near the end.
_MAX_ENVELOPE_BYTES = 2**24
_ZIP_FIRST_NAME_OFFSET = 30  # The fixed size of a local file header.


def make_signature(kind: str, path: Path) -> str:
    """Return the metadata text for an output of this `kind`.

    It includes the suffix of `path`, so that a document which embeds a signed image is not identified as an output.
    """
    return f"flow_recognition {kind} {path.suffix.lower()}"


def is_replaceable(path: Path, kind: str) -> bool:
    """Return whether `path` is absent, empty, or an output of this `kind`."""
    return _describe_conflict(path, kind) is None


def check_replaceable(path: Path, kind: str, remedy: str) -> None:
    """Raise an `InputError` that ends with `remedy` unless `path` is absent, empty, or an output of this `kind`."""
    conflict = _describe_conflict(path, kind)
    if conflict:
        raise InputError(f"{path}: {conflict}; {remedy}")


def _describe_conflict(path: Path, kind: str) -> str | None:
    """Return why an output of this `kind` must not replace `path`, or None if it may."""
    try:
        status = stat_path(path)
        if status is None or status.st_size == 0:
            return None
        with path.open("rb") as file:
            head = file.read(_SIGNATURE_SEARCH_BYTES)
            file.seek(max(status.st_size - _SIGNATURE_SEARCH_BYTES, 0))
            tail = file.read()
    except OSError as error:
        return f"exists, and cannot be read: {error.strerror}"

    if head.startswith(b"PK") and head.startswith(ENVELOPE_NAME.encode(), _ZIP_FIRST_NAME_OFFSET):
        stored_kind = _read_archive_kind(path)
        is_damaged_model = stored_kind is None and kind not in (OVERLAY_KIND, PLOT_KIND)
        if stored_kind == kind or is_damaged_model:
            return None
        return f"exists, and is of the kind {stored_kind or 'model'!r}, not {kind!r}"
    signature = make_signature(kind, path).encode(errors="replace")
    if signature in head or signature in tail:
        return None
    return f"exists, and is not marked as a flow-recognition {kind}"


def _read_archive_kind(path: Path) -> str | None:
    """Return the kind in the envelope of a model archive, or None if the archive is damaged."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(ENVELOPE_NAME) as member:
            return str(json.loads(member.read(_MAX_ENVELOPE_BYTES))["kind"])
    except Exception:  # Damage surfaces as almost any type, from zipfile, zlib or json.
        return None
