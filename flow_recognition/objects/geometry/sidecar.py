"""The sidecar of a training clip: a JSON file with the intrinsics, the camera poses and the object's bounding box."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError
from flow_recognition.objects.geometry.optics import Optics

VERSION = 1
MAX_SIDECAR_BYTES = 32 * 2**20
"""Enough for the poses of about 100,000 frames."""
_MAX_MAGNITUDE = 1e12
"""Of any stored number. It admits Unix times in seconds, and keeps products finite in single precision."""
_ROTATION_TOLERANCE = 0.02
"""Admits a rotation matrix that is rounded to two decimals."""
_INTRINSICS_KEYS = ("fx", "fy", "cx", "cy", "width", "height")


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels. As in ``camera_info``, the first pixel's centre is at (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    def __post_init__(self) -> None:
        is_finite = all(map(math.isfinite, vars(self).values()))
        if not is_finite or min(self.fx, self.fy, self.width, self.height) <= 0:
            raise ValueError(f"the intrinsics must be finite, with positive focal lengths and size, not {self}")

    @classmethod
    def from_fov(cls, fov: float, width: int, height: int) -> "Intrinsics":
        """Return a centred camera with square pixels, whose vertical field of view is ``fov`` degrees."""
        focal_length = height / 2 / math.tan(math.radians(fov) / 2)
        return cls(focal_length, focal_length, (width - 1) / 2, (height - 1) / 2, width, height)

    @property
    def camera_matrix(self) -> NDArray[np.float64]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)


@dataclass(frozen=True)
class Volume:
    """An object's bounding box, aligned with the axes of the object frame, in metres."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]

    def __post_init__(self) -> None:
        if len(self.centre) != 3 or len(self.size) != 3 or not np.isfinite([self.centre, self.size]).all():
            raise ValueError("the volume needs a centre and a size of three finite numbers each")
        if min(self.size) < 0:
            raise ValueError(f"the volume's size must not be negative, but is {self.size}")


@dataclass(frozen=True, eq=False)
class Sidecar:
    """The geometry of one sweep.

    Attributes:
        stamps: The time of each frame, in seconds.
        intrinsics: Of the clip's frames, which have no distortion.
        poses: For each frame, the 4x4 pose of the optical frame (x right, y down, z ahead) in the object frame (z up).
        volume: The object's bounding box.
        view: The index of the direction on the viewsphere.
        sweep: The kind of sweep, such as ``arc_across``.
        table: The height of the visible table in the object frame, in metres; None if no table is visible.
        placement: Sweeps with the same number show the object in the same pose.
        version: The file format's version.
    """

    stamps: NDArray[np.float64]
    intrinsics: Intrinsics
    poses: NDArray[np.float64]
    volume: Volume
    view: int
    sweep: str
    table: float | None = None
    placement: int = 1
    version: int = VERSION

    def __post_init__(self) -> None:
        if self.stamps.ndim != 1 or self.poses.shape != (len(self.stamps), 4, 4) or not len(self.stamps):
            raise ValueError(
                f"each stamp needs one 4x4 pose, but the shapes are {self.stamps.shape} and {self.poses.shape}"
            )
        if not (np.isfinite(self.poses).all() and np.isfinite(self.stamps).all()):
            raise ValueError("stamps and poses must be finite")
        if not all(np.diff(self.stamps) > 0):
            raise ValueError("stamps must be strictly increasing")
        if self.table is not None and not math.isfinite(self.table):
            raise ValueError(f"the table's height must be finite, not {self.table}")
        if self.distance == 0:
            raise ValueError("the camera is at the object's centre")

    @property
    def distance(self) -> float:
        """From the camera to the object's centre in the middle frame, in metres."""
        return math.hypot(*self._camera_offset)

    @property
    def direction(self) -> tuple[float, float]:
        """The camera's azimuth (from x towards y) and elevation in the middle frame, in degrees."""
        x, y, z = self._camera_offset
        azimuth = math.atan2(y, x)
        elevation = math.atan2(z, math.hypot(x, y))
        return math.degrees(azimuth), math.degrees(elevation)

    @property
    def optics(self) -> Optics:
        return Optics.from_focal_length(self.intrinsics.fy, self.intrinsics.height, self.distance)

    @property
    def _camera_offset(self) -> NDArray[np.float64]:
        return np.asarray(self.poses[len(self.poses) // 2, :3, 3] - self.volume.centre)


def compute_unit_vectors(directions: NDArray[np.floating]) -> NDArray[np.float64]:
    """Convert (..., 2) azimuths and elevations in degrees to (..., 3) vectors; the inverse of `Sidecar.direction`."""
    azimuth, elevation = np.moveaxis(np.radians(directions, dtype=np.float64), -1, 0)
    return np.stack([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], -1)


def is_rotation(matrix: NDArray[np.float64]) -> bool:
    """Return whether a 3x3 matrix is orthonormal and right-handed, up to rounding."""
    is_orthonormal = (np.abs(matrix @ matrix.T - np.eye(3)) <= _ROTATION_TOLERANCE).all()
    return bool(is_orthonormal and np.linalg.det(matrix) > 0)


def get_sidecar_path(clip: Path) -> Path:
    """Return the path of the sidecar of ``clip``."""
    return clip.with_suffix(".json")


def write_sidecar(clip: Path, sidecar: Sidecar) -> None:
    """Write the sidecar of ``clip`` atomically."""
    intrinsics = sidecar.intrinsics
    document = {
        "stamps": sidecar.stamps,
        "intrinsics": {
            "fx": intrinsics.fx,
            "fy": intrinsics.fy,
            "cx": intrinsics.cx,
            "cy": intrinsics.cy,
            "width": intrinsics.width,
            "height": intrinsics.height,
        },
        "poses": sidecar.poses,
        "volume": {"centre": sidecar.volume.centre, "size": sidecar.volume.size},
        "view": sidecar.view,
        "sweep": sidecar.sweep,
        "table": sidecar.table,
        "placement": sidecar.placement,
        "version": sidecar.version,
    }
    text = json.dumps(document, default=lambda array: array.tolist())
    with atomic_output(get_sidecar_path(clip)) as temporary_path:
        temporary_path.write_text(text + "\n", "utf-8")


def read_sidecar(clip: Path) -> Sidecar | None:
    """Return the sidecar of ``clip``, or None if it has none.

    Raises:
        InputError: If the file cannot be read, is not a valid sidecar, or has a newer format version.
    """
    path = get_sidecar_path(clip)
    try:
        byte_count = path.stat().st_size
        if byte_count > MAX_SIDECAR_BYTES:
            raise InputError(f"has {byte_count} bytes, over the limit of {MAX_SIDECAR_BYTES}; split the clip")
        return _parse_sidecar(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except KeyError as error:
        raise InputError(f"{path}: is damaged, or is not a sidecar: it has no key {error}") from error
    except (ArithmeticError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged, or is not a sidecar: {error}") from error


def _parse_sidecar(document: dict[str, Any]) -> Sidecar:
    version = _parse_integer(document, "version")
    if version > VERSION:
        raise InputError(
            f"has format version {version}, newer than the {VERSION} that this release reads; upgrade flow_recognition"
        )
    sidecar = Sidecar(
        stamps=_parse_array(document, "stamps"),
        intrinsics=_parse_intrinsics(document["intrinsics"]),
        poses=_parse_array(document, "poses"),
        volume=_parse_volume(document["volume"]),
        view=_parse_integer(document, "view"),
        sweep=str(document["sweep"]),
        table=None if document.get("table") is None else _parse_number(document, "table"),
        placement=_parse_integer(document, "placement") if "placement" in document else 1,
        version=version,
    )
    for index, pose in enumerate(sidecar.poses):
        if not is_rotation(pose[:3, :3]) or np.abs(pose[3] - (0, 0, 0, 1)).max() > _ROTATION_TOLERANCE:
            raise ValueError(f"pose {index} must be a row-major rigid transform, with the last row 0, 0, 0, 1")
    Optics(distance=sidecar.distance)  # Raises InputError for a distance out of range.
    return sidecar


def _parse_intrinsics(section: dict[str, Any]) -> Intrinsics:
    # An ignored key, such as one for distortion, would give wrong geometry without notice.
    unknown_keys = [key for key in section if key not in _INTRINSICS_KEYS]
    if unknown_keys:
        raise ValueError(f"the intrinsics have the key {unknown_keys[0]!r}; allowed are {', '.join(_INTRINSICS_KEYS)}")
    return Intrinsics(
        fx=_parse_number(section, "fx"),
        fy=_parse_number(section, "fy"),
        cx=_parse_number(section, "cx"),
        cy=_parse_number(section, "cy"),
        width=_parse_integer(section, "width"),
        height=_parse_integer(section, "height"),
    )


def _parse_volume(section: dict[str, Any]) -> Volume:
    centre = _parse_array(section, "centre")
    size = _parse_array(section, "size")
    if centre.shape != (3,) or size.shape != (3,):
        raise ValueError(f"the volume's centre and size need three numbers each, not {centre.shape} and {size.shape}")
    return Volume(tuple(centre.tolist()), tuple(size.tolist()))


def _parse_array(section: dict[str, Any], key: str) -> NDArray[np.float64]:
    value = section[key]
    try:
        array = np.array(value, np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{key!r} must be numeric, with rows of equal length") from error
    if not (np.abs(array) <= _MAX_MAGNITUDE).all():
        raise ValueError(f"{key!r} must be finite, and at most {_MAX_MAGNITUDE:g} in magnitude (metres or seconds)")
    return array


def _parse_number(section: dict[str, Any], key: str) -> float:
    array = _parse_array(section, key)
    if array.ndim:
        raise ValueError(f"{key!r} must be one number, not a list")
    return float(array)


def _parse_integer(section: dict[str, Any], key: str) -> int:
    number = _parse_number(section, key)
    if not number.is_integer():
        raise ValueError(f"{key!r} must be an integer, not {number}")
    return int(number)
