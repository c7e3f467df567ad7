"""The settings of the ``record`` command and of ``recorder_node``."""

from dataclasses import dataclass

from flow_recognition.settings.declaration import Settings, declare_setting


@dataclass(frozen=True)
class RecordingSettings(Settings):
    """Capture by `record`, and the temporal segmentation of a repeated motion."""

    repetitions: int = declare_setting(
        3, "Expected number of repetitions. Live capture stops when it has detected this many.", "", (1, 20)
    )
    countdown: int = declare_setting(3, "Delay before live capture starts.", "s", (0, 60))
    kind: str = declare_setting(
        "auto",
        "Motion type: one-shot has a start and an end, cyclic is periodic, and auto infers the type.",
        choices=("auto", "one-shot", "cyclic"),
    )
    duration: float = declare_setting(
        10.0, "Live capture of an object stops when it has been detected for this long.", "s", (1, 100)
    )


@dataclass(frozen=True)
class RecorderNodeSettings(Settings):
    """The label and the output paths of the next recording of ``recorder_node``."""

    label: str = declare_setting("", "Name of the event or object to record.")
    clip_directory: str = declare_setting(
        "", "Output directory, with one subdirectory of clips per label. Empty: takes for events, objects for objects."
    )
    model: str = declare_setting(
        "", "Model file to update, created if absent. Empty: events.npz for events, objects.npz for objects."
    )
