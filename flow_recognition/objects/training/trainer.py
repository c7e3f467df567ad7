"""Train objects from directories of clips: sweeps of an arm or a simulation, a turntable, or hand-held rotation."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from flow_recognition.common.paths import is_directory
from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.file_types import list_visible_entries
from flow_recognition.frames.sources import is_recording_path
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.object_model import MAX_OBJECTS, UNKNOWN_LABEL, ObjectModel, ObjectTemplate
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.training.perspective import correct_perspective
from flow_recognition.objects.training.view_extraction import ClipViews, extract_views, synthesize_hull_views
from flow_recognition.runtime.executor import BatchExecutor, ProgressCallback, raise_on_errors
from flow_recognition.settings import FlowSettings, SourceSettings, WorkSettings

MAX_VIEWS_PER_OBJECT = 368
"""One for each sweep of the default viewsphere."""
_MIN_VIEWS_PER_OBJECT = 3


def train_objects(
    folder: str | Path,
    method: str = "fused",
    optics: Optics = Optics(),
    flow: FlowSettings = FlowSettings(),
    source: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    spread: WorkSettings = WorkSettings(),
) -> ObjectModel:
    """Return a model of the objects in ``folder``.

    Args:
        folder: Has one subdirectory of clips for each object.
        method: ``fused``, ``silhouette`` or ``eigenflow``.
        optics: Of the clips that have no sidecar.
        flow: How the flow is computed.
        source: How the clips are read.
        progress: Receives progress updates.
        spread: How the work is distributed over processes or a cluster.

    Raises:
        InputError: Lists every clip and object that cannot be used.
    """
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    directories = find_object_directories(Path(folder))
    all_clip_paths = [path for _, clip_paths in directories.values() for path in clip_paths]

    def process_clip(clip: str) -> ClipViews:
        return extract_views(Path(clip), method, optics, flow, source)

    def build_templates(results: Iterator[ClipViews | InputError]) -> Iterator[ObjectTemplate | InputError]:
        """Yield one object at a time, so that only its clips' views are in memory."""
        for name, (directory, clip_paths) in directories.items():
            object_results = list(islice(results, len(clip_paths)))
            errors = [result for result in object_results if isinstance(result, InputError)]
            yield from errors
            if not errors:
                yield _build_template(name, directory, raise_on_errors(object_results), method)

    with closing(
        BatchExecutor(progress, spread).map_files("Measuring clips", process_clip, all_clip_paths, source)
    ) as results:
        return ObjectModel(method, flow, tuple(raise_on_errors(build_templates(results))))


def train_object(
    directory: Path, method: str, flow: FlowSettings, progress: ProgressCallback | None = None
) -> ObjectTemplate:
    """Return the template of the object whose sweeps are in ``directory``. It starts no process, for use in a node."""

    def process_clip(clip: Path) -> ClipViews:
        return extract_views(clip, method, Optics(), flow, SourceSettings())

    name = _get_object_name(directory)
    clips = BatchExecutor(progress).map(name, process_clip, _list_clips(directory))
    template = _build_template(name, directory, clips, method)
    if isinstance(template, InputError):
        raise template
    return template


def add_objects(
    model: ObjectModel,
    folder: str | Path,
    optics: Optics = Optics(),
    source: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    spread: WorkSettings = WorkSettings(),
) -> ObjectModel:
    """Return ``model`` with the objects in ``folder`` added. The other arguments are those of `train_objects`.

    Raises:
        InputError: If the model has one of the objects. To retrain it, first remove it with `ObjectModel.without`.
    """
    existing_names = {name.casefold() for name in model.names}
    for name in find_object_directories(Path(folder)):
        if name.casefold() in existing_names:
            raise InputError(f"the model already has {name!r}; remove it first to retrain it")
    added = train_objects(folder, model.method, optics, model.flow, source, progress, spread)
    return ObjectModel(model.method, model.flow, model.objects + added.objects)


def find_object_directories(root: Path) -> dict[str, tuple[Path, list[Path]]]:
    """Return the directory and the clips of each object under ``root``, by the object's name.

    Raises:
        InputError: If the number of subdirectories is out of range, or one has an invalid name or no clips.
    """
    objects: dict[str, tuple[Path, list[Path]]] = {}
    with prefix_errors(str(root)):
        if not is_directory(root):
            raise InputError("is not a directory; give one that has a subdirectory of clips for each object")
        directories = [entry for entry in list_visible_entries(root) if is_directory(entry)]
        if not 0 < len(directories) <= MAX_OBJECTS:
            raise InputError(
                f"must hold one subdirectory of clips for each object, 1 to {MAX_OBJECTS} of them, "
                f"but has {len(directories)}"
            )
        for directory in directories:
            name = _get_object_name(directory)
            _check_object_name(name, objects)
            clip_paths = _list_clips(directory)
            if not clip_paths:
                raise InputError(f"the directory {name} holds no clips: videos, bags or directories of images")
            objects[name] = directory, clip_paths
    return objects


def _get_object_name(directory: Path) -> str:
    return unicodedata.normalize("NFC", directory.name)


def _list_clips(directory: Path) -> list[Path]:
    return list(filter(is_recording_path, list_visible_entries(directory)))


def _check_object_name(name: str, other_names: Collection[str]) -> None:
    if name.casefold() == UNKNOWN_LABEL:
        raise InputError(f"the object name {name!r} is reserved for unknown objects; rename the directory")
    if not name.isprintable():
        raise InputError(f"the object name {name!r} has a non-printable character; rename the directory")
    for other_name in other_names:
        if name.casefold() == other_name.casefold():
            raise InputError(f"the object names {other_name!r} and {name!r} are equal apart from case; rename one")


def _build_template(name: str, directory: Path, clips: Sequence[ClipViews], method: str) -> ObjectTemplate | InputError:
    """Return the template of one object, or the error to report together with those of the other objects."""
    views = [view for clip in clips for view in clip.views] if method == "eigenflow" else correct_perspective(clips)
    views += synthesize_hull_views(clips, method)
    if len(views) < _MIN_VIEWS_PER_OBJECT:
        return InputError(
            f"{directory}: no usable motion ({len(views)} views, at least {_MIN_VIEWS_PER_OBJECT} needed); "
            "the object must move in front of a static background, and be large enough to detect"
        )
    descriptors, log_sizes, directions, clip_names = (np.array(column) for column in zip(*views, strict=True))
    view_count = min(MAX_VIEWS_PER_OBJECT, len(views))
    indices = np.linspace(0, len(views) - 1, view_count).round().astype(np.intp)
    return ObjectTemplate(
        name, descriptors[indices], log_sizes[indices], directions[indices].astype(np.float32), clip_names[indices]
    )
