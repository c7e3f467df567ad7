"""The JSON keys of a 3D position."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flow_recognition.localization.measurement import Position


def serialize_position(position: "Position | None") -> dict[str, object]:
    """Return `position` in metres in the optical frame and its 3x3 `covariance`, which are null if it is unknown."""
    if position is None:
        return {"position": None, "covariance": None}
    return {"position": position.point.tolist(), "covariance": position.covariance.tolist()}
