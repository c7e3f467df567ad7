"""The settings of event tracking and training."""

from dataclasses import dataclass

from flow_recognition.settings.declaration import Settings, declare_setting

_MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class TrackerSettings(Settings):
    """The particle filter and event reporting."""

    samples: int = declare_setting(
        0,
        "Samples per target. 0 adapts from 2,000 to 6,000 to the posterior's spread, up to 35,000 for brightness.",
        "",
        (0, 1_000_000),
    )
    subjects: int = declare_setting(
        12, "Maximum number of simultaneous targets. The brightness likelihood tracks one.", "", (1, 64)
    )
    birth_share: float = declare_setting(
        0.1, "Fraction of samples reinitialized in each frame (q in the paper).", "", (0.01, 0.9)
    )
    places: int = declare_setting(
        160, "Number of new candidate windows per frame. A model with a motion encoder uses 40% of it.", "", (16, 4096)
    )
    lag: float = declare_setting(
        0.3, "Smoothing lag: the delay for later evidence before an event is reported.", "s", (0, 5)
    )
    threshold: float = declare_setting(
        0.0, "Minimum probability of a reported event; 0 uses the model's threshold.", "", (0, 1)
    )
    start_threshold: float = declare_setting(
        0.85, "Minimum probability at which an event in progress is announced as started.", "", (0, 1)
    )
    enabled_labels: str = declare_setting("", "Comma-separated labels to report; empty reports all.")
    label_thresholds: str = declare_setting(
        "", "Thresholds of single labels, which override threshold, such as wave=0.8,stop=0.3."
    )
    seed: int = declare_setting(0, "Seed of the random number generator.", "", (0, _MAX_SEED))


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """Training of event models."""

    likelihood: str = declare_setting(
        "flow",
        "Observation likelihood: flow coefficients, or the paper's brightness residual.",
        choices=("flow", "brightness"),
    )
    mirror: bool = declare_setting(True, "Also recognize each event's mirror image, unless that is another label.")
    basis_flows: int = declare_setting(3, "Number of basis flows in each event's spatio-temporal model.", "", (1, 16))
    misses: int = declare_setting(
        2,
        "Hard negative windows per frame. Higher values reduce false positives and lengthen training.",
        "",
        (1, 32),
    )
    seed: int = declare_setting(0, "Seed of the random number generator.", "", (0, _MAX_SEED))
