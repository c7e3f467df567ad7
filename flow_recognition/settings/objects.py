"""The settings of object training and recognition."""

from dataclasses import dataclass

from flow_recognition.errors import InputError
from flow_recognition.settings.declaration import Settings, declare_setting

_MIN_OPTICS_VALUE = 0.001
"""Object sizes are stored as logarithms, which diverge as the field of view or the distance approaches 0."""


@dataclass(frozen=True)
class ObjectTrainingSettings(Settings):
    """Training of object models."""

    method: str = declare_setting(
        "fused",
        "View descriptor: shape with colour and texture, shape alone, or the paper's eigenvectors of flow.",
        choices=("fused", "silhouette", "eigenflow"),
    )


@dataclass(frozen=True)
class OpticsSettings(Settings):
    """Camera geometry. If both values are known, recognition also uses an object's physical size."""

    fov: float = declare_setting(0.0, "Vertical field of view; 0 if unknown.", "degrees", (0, 179))
    distance: float = declare_setting(0.0, "Distance from the camera to the object; 0 if unknown.", "metres", (0, 1000))

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (("fov", self.fov), ("distance", self.distance)):
            if 0 < value < _MIN_OPTICS_VALUE:
                raise InputError(f"{name} must be at least {_MIN_OPTICS_VALUE}, or 0 if unknown, not {value}")


@dataclass(frozen=True)
class SweepSettings(Settings):
    """Rendering of a mesh by ``simulate sweeps``."""

    views: int = declare_setting(92, "Number of viewpoints on the viewsphere, with four sweeps each.", "", (1, 1000))
    frames: int = declare_setting(3, "Number of frames per sweep.", "", (2, 30))
    distance: float = declare_setting(
        0.9, "Distance from the camera to the centre of the mesh's bounding box.", "m", (0.05, 20)
    )
    fov: float = declare_setting(30.0, "Vertical field of view.", "degrees", (5, 120))
    width: int = declare_setting(320, "Frame width; must be even.", "pixels", (32, 4096))
    height: int = declare_setting(240, "Frame height; must be even.", "pixels", (32, 4096))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 2 or self.height % 2:
            raise InputError(f"width and height must be even, as H.264 requires, not {self.width}x{self.height}")
