"""Paths of the small files that release 0.1 wrote. Tests must copy a file before they change it."""

from pathlib import Path

RELEASE_DIRECTORY = Path(__file__).resolve().parents[1] / "fixtures" / "release_0_1"
EVENT_MODEL = RELEASE_DIRECTORY / "events_flow.npz"
EVENT_CLIP = RELEASE_DIRECTORY / "gestures.mp4"
OBJECT_MODEL = RELEASE_DIRECTORY / "objects_silhouette.npz"
OBJECT_CLIP = RELEASE_DIRECTORY / "bottle.mp4"
SWEEP_DIRECTORY = RELEASE_DIRECTORY / "sweeps"
