"""The versioned archive that holds a model: a JSON envelope and NumPy arrays in an `.npz` file."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.provenance import ENVELOPE_NAME, check_replaceable
from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError

MAX_UNPACKED_BYTES = 512 * 2**20


class ArchiveKindError(InputError):
    """A valid archive whose kind is not the requested one."""


def save_archive(
    path: str | Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write an `.npz` file under exactly this name. Equal contents give equal bytes.

    Raises:
        InputError: `path` cannot be written, or holds anything but an archive of the same `kind`.
    """
    envelope = json.dumps({"kind": kind, "version": version, "header": dict(header), "arrays": list(arrays)})
    with atomic_output(path) as partial_file, zipfile.ZipFile(partial_file, "w") as archive:
        archive.writestr(_make_member(ENVELOPE_NAME), envelope)
        for name, array in arrays.items():
            with archive.open(_make_member(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        _check_unpacked_size(path, archive)
        check_replaceable(Path(path), kind, remedy="delete it first, or choose another path")


def load_archive(
    path: str | Path, kind: str, newest_version: int
) -> tuple[int, dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the version, header and arrays that `save_archive` wrote.

    Raises:
        ArchiveKindError: The archive is not of this `kind`.
        InputError: It is unreadable, damaged, too large, or newer than `newest_version`.
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            _check_unpacked_size(path, archive)
            envelope = json.loads(archive.read(ENVELOPE_NAME))
            if envelope["kind"] != kind:
                raise ArchiveKindError(f"{path}: is of the kind {envelope['kind']!r}, where {kind!r} is needed")
            if envelope["version"] > newest_version:
                raise InputError(
                    f"{path}: has format version {envelope['version']}, newer than the {newest_version} "
                    "that this release reads; upgrade flow_recognition"
                )
            # The envelope has a checksum, and the zip's central directory has none.
            arrays = {name: _read_array(archive, f"{name}.npy") for name in envelope["arrays"]}
            return int(envelope["version"]), dict(envelope["header"]), arrays
    except InputError:
        raise
    except Exception as error:  # Damage surfaces as almost any type, from zipfile, zlib, json or NumPy.
        raise InputError(f"{path}: is damaged, or is not a file of the kind {kind!r}") from error


def _make_member(name: str) -> zipfile.ZipInfo:
    """Return a compressed member with a constant date, so that the archive's bytes are reproducible."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def _check_unpacked_size(path: str | Path, archive: zipfile.ZipFile) -> None:
    """Raise `InputError` if the archive unpacks to more than `MAX_UNPACKED_BYTES`."""
    size_bytes = sum(member.file_size for member in archive.infolist())
    if size_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"{path}: unpacks to {size_bytes / 2**20:.0f} MB; the limit is {MAX_UNPACKED_BYTES >> 20} MB")


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Return the array in the member `name`, with its checksum verified."""
    with archive.open(name) as member:
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # zipfile verifies the checksum only at the end of a member.
            raise ValueError(f"{name} is longer than its array")
    return array
