"""The settings of ``flow_node``, ``tracker_node`` and ``recognizer_node``."""

from dataclasses import dataclass

from flow_recognition.settings.declaration import Settings, declare_setting


@dataclass(frozen=True)
class LifecycleSettings(Settings):
    """The start-up of a lifecycle node."""

    autostart: bool = declare_setting(
        True, "Configure and activate the node at start-up. If false, it waits for a lifecycle manager."
    )


@dataclass(frozen=True)
class TrackerNodeSettings(Settings):
    """The model and position prior of ``tracker_node``."""

    model: str = declare_setting("builtin", "The model file that train-events wrote, or builtin.")
    prior_lifetime: float = declare_setting(
        1.0, "Maximum stamp difference between a frame and its position_prior message.", "s", (0, 3600)
    )
    prior_class: str = declare_setting(
        "", "Use only the position_prior detections with this class_id, such as person. If empty, use all."
    )


@dataclass(frozen=True)
class OverlaySettings(Settings):
    """The layers of the event overlay."""

    show_samples: bool = declare_setting(True, "Draw the samples of the particle filter on the overlay.")
    show_arrows: bool = declare_setting(True, "Draw the expected flow of each track on the overlay.")


@dataclass(frozen=True)
class RecognizerNodeSettings(Settings):
    """The model of ``recognizer_node``."""

    model: str = declare_setting("", "The model file that train-objects wrote.")


@dataclass(frozen=True)
class InputTimeoutSettings(Settings):
    """The input timeout of ``tracker_node`` and ``recognizer_node``."""

    silence: float = declare_setting(
        0.0, "Input timeout: time without flow that ends a stream; 0 uses the model's max_gap.", "s", (0, 3600)
    )


@dataclass(frozen=True)
class QueueSettings(Settings):
    """The input queue of a node, for frames that arrive faster than they are processed."""

    queue: int = declare_setting(
        3, "Maximum number of queued frames. Older ones are dropped to bound the latency.", "", (1, 1000)
    )
