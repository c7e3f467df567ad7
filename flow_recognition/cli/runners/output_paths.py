"""Resolve and check output paths, so that every error in them is reported before the work starts."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from flow_recognition.common.paths import is_directory, is_same_file, path_exists
from flow_recognition.common.provenance import OVERLAY_KIND, PLOT_KIND, check_replaceable
from flow_recognition.common.storage import atomic_output, check_writable, lock_file
from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import BAG_SUFFIXES, is_bag_directory
from flow_recognition.frames.urls import redact_credentials

OVERWRITE_REMEDY = "choose another path, or pass --overwrite"
_SUFFIXES_BY_KIND = {OVERLAY_KIND: (".mp4",), PLOT_KIND: (".png", ".jpg", ".svg", ".pdf")}


class OutputPaths(NamedTuple):
    """The values of `--overlay`, `--plot` and `--bag`, or the paths that they resolve to for one source."""

    overlay: Path | None = None
    plot: Path | None = None
    bag: Path | None = None

    def make_absolute(self) -> "OutputPaths":
        """Return the same outputs as absolute paths."""
        return OutputPaths(*(path.absolute() if path else None for path in self))

    def resolve_paths(
        self, sources: Sequence[str], other_inputs: Iterable[Path], overwrite: bool
    ) -> list["OutputPaths"]:
        """Return the checked outputs of every source, given the values of the options."""
        inputs: list[str | Path] = [*other_inputs, *sources]
        overlays = resolve_output_files(sources, self.overlay, OVERLAY_KIND, inputs, overwrite)
        plots = resolve_output_files(sources, self.plot, PLOT_KIND, inputs, overwrite)
        bags = resolve_output_bags(sources, self.bag, inputs)
        return list(map(OutputPaths, overlays, plots, bags))


def check_output(path: Path, inputs: Iterable[str | Path], kind: str, overwrite: bool = False) -> None:
    """Raise `InputError` if an output cannot be written to `path`, or if writing it would lose data.

    Args:
        path: The output file.
        inputs: The files and source directories that the command reads.
        kind: `OVERLAY_KIND`, `PLOT_KIND` or the kind of a model. An earlier output of this kind may be replaced.
        overwrite: Allow any file to be replaced, an input too.
    """
    suffixes = _SUFFIXES_BY_KIND.get(kind)
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if overwrite:
        check_writable(path)
        return
    _check_outside_inputs(path, inputs, OVERWRITE_REMEDY)
    check_writable(path)
    check_replaceable(path, kind, OVERWRITE_REMEDY)


def lock_existing_model(path: Path) -> AbstractContextManager[None]:
    """Return the lock to hold while replacing a model, so that no concurrent edit restores the old one.

    A new file has no editor, and gets no lock file.
    """
    return lock_file(path) if path_exists(path) else nullcontext()


def write_model[Model](save: Callable[[Model, Path], None], model: Model, path: Path, overwrite: bool) -> None:
    """Write `model` with `save`, which by itself replaces only a model of the same kind."""
    if not overwrite:
        save(model, path)
        return
    with TemporaryDirectory(prefix="flow_recognition-") as directory:
        staged_file = Path(directory, "model.npz")
        save(model, staged_file)
        with atomic_output(path) as partial_file:
            shutil.copyfile(staged_file, partial_file)


def resolve_output_files(
    sources: Sequence[str], path: Path | None, kind: str, inputs: Sequence[str | Path], overwrite: bool = False
) -> list[Path | None]:
    """Return one checked output for each source: `path` itself, or files in it if it is a directory."""
    if path is None:
        return [None] * len(sources)
    if is_directory(path) or not path.suffix:
        default_suffix = _SUFFIXES_BY_KIND[kind][0]
        files = [path / f"{name}.{kind}{default_suffix}" for name in _make_unique_names(sources)]
        make_directory(path)
    elif len(sources) == 1:
        files = [path]
    else:
        raise InputError(f"{path}: with several sources, --{kind} takes a directory, not a file")
    for file in files:
        check_output(file, inputs, kind, overwrite)
    return list(files)


def resolve_output_bags(sources: Sequence[str], path: Path | None, inputs: Sequence[str | Path]) -> list[Path | None]:
    """Return one checked new bag for each source: `path` itself, or bags in it if it is a directory but no bag."""
    if path is None:
        return [None] * len(sources)
    from flow_recognition.frames.bags.bag_writer import check_bag_path

    remedy = "choose another path"  # A bag replaces nothing, even with --overwrite.
    if is_bag_directory(path) or (len(sources) == 1 and not is_directory(path)):
        bags = [path]
    elif path.suffix.lower() in BAG_SUFFIXES:
        raise InputError(f"{path}: with several sources, --bag takes a directory, not a file")
    else:
        bags = [path / f"{name}.results" for name in _make_unique_names(sources)]
        _check_outside_inputs(path, inputs, remedy)
        make_directory(path)
    for bag in bags:
        _check_outside_inputs(bag, inputs, remedy)
        check_bag_path(bag)
    return list(bags)


def make_directory(path: Path) -> None:
    """Create the directory `path` and its parents, or raise `InputError`."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: the directory cannot be created: {error.strerror}") from error


def _check_outside_inputs(path: Path, inputs: Iterable[str | Path], remedy: str) -> None:
    """Raise `InputError` if `path` is an input, or is in a source directory, where an image would become a frame."""
    target = Path(os.path.realpath(path))
    output_directories = {target.parent, Path(os.path.realpath(path.parent))}
    for input_name in filter(None, inputs):
        input_path = Path(input_name)
        if is_same_file(input_path, target):
            raise InputError(f"{path}: would overwrite the input {input_name}; {remedy}")
        if Path(os.path.realpath(input_path)) in output_directories:
            raise InputError(f"{path}: would be written into the input {input_name}; {remedy}")


def _make_unique_names(sources: Sequence[str]) -> list[str]:
    """Return the stem of each source, numbered where it repeats. Some file systems ignore letter case."""
    names: dict[str, str] = {}
    for source in sources:
        stem = Path(redact_credentials(source)).stem or "source"
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(name for name in candidates if name.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())
