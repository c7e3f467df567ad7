"""The settings of optical flow estimation."""

from dataclasses import dataclass

from flow_recognition.settings.declaration import Settings, declare_setting


@dataclass(frozen=True)
class FlowSettings(Settings):
    """Optical flow estimation. A model stores the values that it was trained with."""

    cells: int = declare_setting(
        27_648, "Maximum number of flow vectors per frame. Larger images are downsampled.", "", (1024, 110_592)
    )
    noise: float = declare_setting(
        1.0, "Intensity change between frames that is attributed to noise, not motion.", "grey levels", (0.1, 30)
    )
    max_gap: float = declare_setting(
        1.0, "Maximum interval between frames. A longer one restarts recognition.", "s", (0.05, 10)
    )
