"""The settings of frame sources."""

import re
from dataclasses import dataclass

from flow_recognition.errors import InputError
from flow_recognition.settings.declaration import Settings, declare_setting

_MIN_FRAME_RATE_HZ = 0.1


@dataclass(frozen=True)
class SourceSettings(Settings):
    """Frame input from files, cameras and streams."""

    topic: str = declare_setting("", "Image topic: of a bag that has several, or without a SOURCE, a live one.")
    folder_rate: float = declare_setting(
        25.0,
        "Frame rate of an image directory. At the default, file names that are timestamps take precedence.",
        "Hz",
        (0.1, 1000),
    )
    stream_rate: float = declare_setting(
        0.0,
        "Frame rate of a raw video stream, such as MJPEG or H.264. With 0, the rate in its header, or else 25.",
        "Hz",
        (0, 1000),
    )
    camera_format: str = declare_setting(
        "", "Pixel format of a V4L2 camera, such as mjpeg or yuyv422. Empty keeps the current format."
    )
    camera_size: str = declare_setting(
        "", "Frame size of a V4L2 camera, such as 1280x720. Empty keeps the current size."
    )
    camera_rate: float = declare_setting(0.0, "Frame rate of a V4L2 camera; 0 keeps the current rate.", "Hz", (0, 1000))
    rtsp_timeout: float = declare_setting(
        10.0, "Timeout for connecting to an RTSP stream and for each read.", "s", (0.1, 600)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.camera_size and not re.fullmatch(r"[1-9][0-9]{1,3}x[1-9][0-9]{1,3}", self.camera_size):
            raise InputError(f"camera_size must be WIDTHxHEIGHT in pixels, such as 1280x720, not {self.camera_size!r}")
        for name, rate_hz in (("stream_rate", self.stream_rate), ("camera_rate", self.camera_rate)):
            if 0 < rate_hz < _MIN_FRAME_RATE_HZ:
                raise InputError(f"{name} must be at least {_MIN_FRAME_RATE_HZ} Hz, or 0 for automatic, not {rate_hz}")


@dataclass(frozen=True)
class CameraSettings(Settings):
    """The source and playback of ``camera_node``."""

    source: str = declare_setting("", "A video, an image directory, a bag or a camera.")
    frame_id: str = declare_setting("camera", "Optical frame ID in the image headers. By default a bag keeps its own.")
    grayscale: bool = declare_setting(False, "Publish a colour source as mono8, a third of the size of bgr8.")
    loop: bool = declare_setting(False, "Play a file in a loop. A video's stamps keep increasing; a bag's repeat.")
    speed: float = declare_setting(
        1.0, "Playback speed factor of a file. Stamp intervals are unchanged.", "", (0.01, 100)
    )
    subscribers: int = declare_setting(1, "Number of subscribers to wait for before playing a file.", "", (0, 100))
    follow: str = declare_setting(
        "", "Posterior topic that throttles the playback of a file, so that no frame is dropped."
    )
