"""Keep the demo from replacing a user's files, such as a `labels.csv` or a `model.npz` in the same directory.

The demo's clips, meshes, labels and models look like any others, so a manifest records their digests.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from flow_recognition.cli.runners.output_paths import OVERWRITE_REMEDY, make_directory
from flow_recognition.common.paths import is_file
from flow_recognition.common.storage import atomic_output
from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import is_hidden

MODEL_FILE = "model.npz"
TEST_CLIP_FILE = "test.mp4"
EVENT_PATTERNS = ("labels.csv", TEST_CLIP_FILE, MODEL_FILE, "clips/*.mp4")
OBJECT_PATTERNS = (MODEL_FILE, "meshes/*", "shown/*", "sweeps/**/*")

_MANIFEST_NAME = ".demo_manifest.json"


def check_demo_files(directory: Path, patterns: Sequence[str]) -> None:
    """Raise `InputError` if a file in `directory` that matches `patterns` was added or changed by the user."""
    recorded_digests = _read_manifest(directory)
    if recorded_digests is None:
        return
    for name, digest in _compute_digests(directory, patterns).items():
        if recorded_digests.get(name) != digest:
            raise InputError(f"{directory / name}: exists, and is not listed as a file of the demo; {OVERWRITE_REMEDY}")


@contextmanager
def record_demo_files(directory: Path, patterns: Sequence[str]) -> Iterator[None]:
    """Record the files that match `patterns` after the block has written them. Call `check_demo_files` first."""
    make_directory(directory)
    _write_manifest(directory, None)
    try:
        yield
    finally:
        _write_manifest(directory, _compute_digests(directory, patterns))


def _compute_digests(directory: Path, patterns: Sequence[str]) -> dict[str, str]:
    """Return the SHA-256 digest of every visible file that matches a pattern, by its relative path."""
    digests = {}
    for pattern in patterns:
        for path in sorted(directory.glob(pattern)):
            relative_path = path.relative_to(directory)
            if is_file(path) and not any(is_hidden(Path(part)) for part in relative_path.parts):
                with path.open("rb") as file:
                    digests[str(relative_path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _read_manifest(directory: Path) -> dict[str, str] | None:
    """Return the recorded digests, or None if the last run was killed after its check and recorded none."""
    with suppress(OSError, ValueError):
        digests = json.loads((directory / _MANIFEST_NAME).read_bytes())
        if digests is None or isinstance(digests, dict):
            return digests
    return {}


def _write_manifest(directory: Path, digests: dict[str, str] | None) -> None:
    """Record `digests`. None marks a run in progress."""
    with atomic_output(directory / _MANIFEST_NAME) as partial_file:
        partial_file.write_text(json.dumps(digests), "utf-8")
