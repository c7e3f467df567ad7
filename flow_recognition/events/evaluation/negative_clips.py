"""Find and check the user's negative clips: recordings that contain no event."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from flow_recognition.common.paths import is_directory
from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.file_types import is_bag_directory, list_image_files, list_visible_entries
from flow_recognition.frames.sources import is_live_source, is_recording_path, open_source
from flow_recognition.settings import SourceSettings

type NegativePaths = str | Path | Sequence[str | Path]
"""One path or several: videos, bags, image directories, or directories of such clips."""


def find_negative_clips(paths: NegativePaths, labelled_clips: Iterable[Path], settings: SourceSettings) -> list[Path]:
    """Return the distinct clips that `paths` name, in order.

    Raises:
        InputError: A clip cannot be opened or is one of `labelled_clips`, or a directory contains no clip.
    """
    if isinstance(paths, str | Path):
        paths = [paths]
    clips_by_identity: dict[str, Path] = {}
    for path in paths:
        for clip in _list_clips(str(path)):
            open_source(clip, settings)
            clips_by_identity.setdefault(os.path.realpath(clip), clip)

    labelled_identities = {_resolve_recording(clip) for clip in labelled_clips}
    clips = list(clips_by_identity.values())
    for clip in clips:
        if _resolve_recording(clip) in labelled_identities:
            raise InputError(
                f"{clip}: is both a labelled clip and a negative; negatives must contain no event, "
                "so remove it from the labels or from the negatives"
            )
    return clips


def _resolve_recording(clip: Path) -> Path:
    """Return the real path of `clip` or, for a storage file of a ROS 2 bag, that of the bag's directory."""
    real_path = Path(os.path.realpath(clip))
    is_storage_file = real_path.suffix in (".db3", ".mcap") and is_bag_directory(real_path.parent)
    return real_path.parent if is_storage_file else real_path


def _list_clips(name: str) -> list[Path]:
    """Return the clips in the directory `name`, or `name` itself if it is one clip."""
    if not name:
        raise InputError("the path of a negative is empty; give a video, a bag, an image directory or a directory")
    if is_live_source(name):
        raise InputError("a negative must be a recording, not a camera or an RTSP stream; record it to a file first")
    path = Path(name)
    with prefix_errors(name):
        if not is_directory(path) or is_bag_directory(path):
            return [path]
        entries = list_visible_entries(path)
        clips = [entry for entry in entries if is_recording_path(entry)]
        # A directory of clips may have a thumbnail for every clip, and an image directory may have a preview video.
        if len(list_image_files(path)) > len(clips):
            return [path]
        for entry in entries:
            if is_directory(entry) and entry not in clips and any(map(is_recording_path, list_visible_entries(entry))):
                raise InputError(
                    f"the subdirectory {entry.name} contains clips, but subdirectories are not searched; "
                    "give every directory of clips as a separate negative"
                )
        if not clips:
            raise InputError("contains no negative clips: videos, bags or image directories")
    return clips
