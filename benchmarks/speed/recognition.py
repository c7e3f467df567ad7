"""The CPU time per frame of object recognition on one core. It runs as part of the ``objects`` benchmark."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from time import process_time

from benchmarks.support.harness import BENCH_EXTRA_MISSING, OBJECT_CLIP_DISTANCE_M, OBJECT_CLIP_FOV_DEG, Row
from benchmarks.support.perturbations import generate_noisy_images, join_side_by_side
from benchmarks.support.timing import format_comparison, format_milliseconds, limit_cores
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.tracking.pipeline import recognize
from flow_recognition.objects.tracking.recognizer import ObjectRecognizer
from flow_recognition.runtime.thread_limits import limit_library_threads

_OPTICS = Optics(OBJECT_CLIP_FOV_DEG, OBJECT_CLIP_DISTANCE_M)
_COPIES_PER_OBJECT = 10
_SIZE_STEP_PER_COPY = 0.05


def measure_recognition_speed(model_path: Path, clip_paths: list[Path]) -> Iterator[Row]:
    """Yield the load time, the time per frame for different inputs, and the speed-up over DINOv2."""
    with limit_library_threads(), limit_cores(1):
        start_time = process_time()
        model = load_object_model(model_path)
        recognizer = ObjectRecognizer(model)
        load_time_s = process_time() - start_time
        yield f"Loading {len(model.objects)} objects and building the recognizer", "", format_milliseconds(load_time_s)

        clips = [list(open_source(clip_path)) for clip_path in clip_paths]
        motion_time_s = _measure_frame_time(recognizer, clips)
        yield "Flow, mask and classifier, per frame with motion", "", format_milliseconds(motion_time_s)
        static_clips = [_make_static_clip(clip) for clip in clips]
        clip_pairs = zip(clips[::2], clips[1::2], strict=False)
        joined_clips = [list(join_side_by_side(left_clip, right_clip)) for left_clip, right_clip in clip_pairs]
        cases = (
            ("A static frame", "0.1x", recognizer, static_clips),
            ("Two objects at 640x240", "", recognizer, joined_clips),
            ("Ten times the objects", "11x at most", ObjectRecognizer(_replicate_objects(model)), clips),
        )
        for title, target, case_recognizer, case_clips in cases:
            frame_time_s = _measure_frame_time(case_recognizer, case_clips)
            measured = f"{frame_time_s / motion_time_s:.2f}x ({format_milliseconds(frame_time_s)})"
            yield f"{title}, against a frame with motion", target, measured

        start_time = process_time()
        frame_count = sum(recognize(recognizer, clip_path, _OPTICS).frames for clip_path in clip_paths)
        end_to_end_time_s = (process_time() - start_time) / frame_count
    yield from _compare_with_dino(end_to_end_time_s, motion_time_s)


def _compare_with_dino(end_to_end_time_s: float, motion_time_s: float) -> Iterator[Row]:
    title = "`recognize` end to end, per frame read, against DINOv2-small features"
    if not find_spec("transformers"):
        yield title, "6x", BENCH_EXTRA_MISSING
        return
    from benchmarks.support.dino import measure_dino_time

    with limit_cores(1):
        dino_time_s = measure_dino_time()
    yield title, "6x", format_comparison(dino_time_s / end_to_end_time_s, end_to_end_time_s, dino_time_s)
    yield "A decoded frame with motion, against DINOv2-small features", "", f"{dino_time_s / motion_time_s:.1f}x"


def _measure_frame_time(recognizer: ObjectRecognizer, clips: list[list[Frame]]) -> float:
    """Return CPU seconds per frame. The first frame of a clip has no flow, and is not counted."""
    _process_clips(recognizer, clips[:1])  # Warm-up.
    start_time = process_time()
    _process_clips(recognizer, clips)
    cpu_time_s = process_time() - start_time
    return cpu_time_s / sum(len(clip) - 1 for clip in clips)


def _process_clips(recognizer: ObjectRecognizer, clips: list[list[Frame]]) -> None:
    estimator = FlowEstimator(recognizer.model.flow)
    for clip in clips:
        for frame in clip:
            recognizer.update(estimator.update(frame), _OPTICS)


def _make_static_clip(clip: list[Frame]) -> list[Frame]:
    """Return a clip of the same length that repeats the first image with sensor noise."""
    images = generate_noisy_images(clip[0].image, len(clip))
    return [Frame(image, frame.time) for image, frame in zip(images, clip, strict=True)]


def _replicate_objects(model: ObjectModel) -> ObjectModel:
    """Return a model with copies of every object. They differ in size, so that the search sees distinct views."""
    copies = []
    for copy_index in range(_COPIES_PER_OBJECT):
        size_offset = _SIZE_STEP_PER_COPY * (copy_index - _COPIES_PER_OBJECT // 2)
        for template in model.objects:
            copies.append(replace(template, name=f"{template.name}{copy_index}", sizes=template.sizes + size_offset))
    return replace(model, objects=tuple(copies))
