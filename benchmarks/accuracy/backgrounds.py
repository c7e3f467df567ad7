"""Whether the background names an object: real clips with the object covered, and with swapped backgrounds."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from benchmarks.support.compositing import MaskedClip, cover_object, swap_background
from benchmarks.support.harness import (
    BENCH_EXTRA_MISSING,
    REAL_OBJECTS_DIRECTORY,
    Row,
    create_work_directory,
    find_data_files,
    recognize_objects,
    run_command,
    score_objects,
)
from benchmarks.support.perturbations import write_labelled_clip
from flow_recognition.frames.sources import open_source

_DATA_SETS = ("in_hand", "orbit")


def run_benchmark() -> Iterator[Row]:
    """Yield the scores on perturbed test clips of models that are trained on the original clips."""
    if not find_spec("transformers"):
        yield "Covered objects and swapped backgrounds", "", BENCH_EXTRA_MISSING
        return
    for name in _DATA_SETS:
        with create_work_directory() as work_directory:
            model_path = work_directory / "model.npz"
            run_command("train-objects", REAL_OBJECTS_DIRECTORY / name / "train", "-o", model_path)
            clips = find_data_files(f"real_objects/{name}/test/*/*.mp4")
            covered_clips, swapped_clips = write_perturbed_clips(clips, work_directory)
            score = score_objects(covered_clips, recognize_objects(model_path, covered_clips))
            yield f"{name}, object covered", "unknown", score
            score = score_objects(swapped_clips, recognize_objects(model_path, swapped_clips))
            yield f"{name}, backgrounds swapped", "1% misnamed", score


def write_perturbed_clips(clips: Sequence[Path], output_directory: Path) -> tuple[list[Path], list[Path]]:
    """Write a covered and a swapped copy of every clip, in directories whose names give the scorer the true label.

    Args:
        clips: Of two or more objects, in one directory per object.
        output_directory: Receives ``covered/unknown_OBJECT/CLIP`` and ``swapped/OBJECT/CLIP_on_BACKGROUND``.

    Returns:
        The paths of the covered clips, and those of the swapped clips.
    """
    from benchmarks.support.object_regions import label_object_masks

    masks_by_clip = label_object_masks(clips)

    def read_masked_clip(path: Path) -> MaskedClip:
        masks = masks_by_clip[path]
        return MaskedClip(list(open_source(path)), masks[..., 0], masks[..., 1])

    covered_clips = []
    swapped_clips = []
    for index, clip in enumerate(clips):
        masked_clip = read_masked_clip(clip)
        covered_clips.append(output_directory / "covered" / f"unknown_{clip.parent.name}" / clip.name)
        write_labelled_clip(covered_clips[-1], cover_object(masked_clip, seed=index))
        background_clip = _select_background_clip(clips, index)
        swapped_name = f"{clip.stem}_on_{background_clip.parent.name}.mp4"
        swapped_clips.append(output_directory / "swapped" / clip.parent.name / swapped_name)
        write_labelled_clip(swapped_clips[-1], swap_background(masked_clip, read_masked_clip(background_clip)))
    return covered_clips, swapped_clips


def _select_background_clip(clips: Sequence[Path], index: int) -> Path:
    """Return a clip of another object than that of ``clips[index]``. Successive indices get different objects."""
    other_directories = sorted({clip.parent for clip in clips} - {clips[index].parent})
    directory = other_directories[index % len(other_directories)]
    candidates = [clip for clip in clips if clip.parent == directory]
    return candidates[index // len(other_directories) % len(candidates)]
