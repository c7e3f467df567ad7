"""The speed of ``detect``: against two baselines, and by scene, resolution and sample count."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from time import perf_counter, process_time

import cv2

from benchmarks.support.harness import (
    CROWD_SEQUENCE,
    GESTURE_LABELS,
    GESTURES_DIRECTORY,
    Row,
    create_work_directory,
    list_labelled_clips,
    run_command,
)
from benchmarks.support.perturbations import add_camera_shake, generate_noisy_images
from benchmarks.support.sources import FRAME_RATE_HZ, read_frames, resize_frames, restamp_frames, select_gesture_clips
from benchmarks.support.timing import format_comparison, format_milliseconds
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.serialization import load_model
from flow_recognition.events.tracking.pipeline import detect
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.settings import TrackerSettings
from flow_recognition.sim.people.demo_clips import write_clip

_WARM_UP_FRAME_COUNT = 40
_STATIC_IMAGE_COUNT = 8
_STATIC_FRAME_COUNT = 1000
_CROWD_REPEAT_COUNT = 3
_SAMPLE_SCALING_FRAME_COUNT = 100
_FARNEBACK_FRAME_COUNT = 800
_FARNEBACK_PAIR_STRIDE = 8
_RESNET_PASS_COUNT = 100


def run_benchmark() -> Iterator[Row]:
    """Yield the speed-up over the baselines, then the cost per frame for different inputs."""
    with create_work_directory() as work_directory:
        model_path = work_directory / "model.npz"
        run_command("train-events", GESTURES_DIRECTORY / "train_not_p1.csv", "-o", model_path)
        yield from _compare_with_baselines(model_path, work_directory)
        yield from _compare_inputs(load_model(model_path))


def _compare_with_baselines(model_path: Path, work_directory: Path) -> Iterator[Row]:
    """Compare wall time per frame, including the command's start-up and decoding. All methods may use all cores."""
    clips = list_labelled_clips(GESTURE_LABELS)
    frames = list(read_frames(clips))
    concatenated_clip = work_directory / "concatenated.mp4"
    write_clip(concatenated_clip, restamp_frames(frames))
    run_command("detect", model_path, clips[0])  # Fills Numba's cache.
    baselines = [("Farneback flow alone", "5x", _measure_farneback_time(frames[:_FARNEBACK_FRAME_COUNT]))]
    if find_spec("timm"):
        baselines.append(("one ResNet-18 pass at 224 pixels", "2x", _measure_resnet_time()))
    for input_title, sources in (("one clip", [concatenated_clip]), (f"{len(clips)} clips", clips)):
        frame_time_s = run_command("detect", model_path, *sources, "--json").wall_time_s / len(frames)
        for baseline_title, target, baseline_time_s in baselines:
            measured = format_comparison(baseline_time_s / frame_time_s, frame_time_s, baseline_time_s)
            yield f"`detect` end to end at 640x480, {input_title}, against {baseline_title}", target, measured


def _compare_inputs(model: EventModel) -> Iterator[Row]:
    """Compare CPU time per decoded frame, through the Python API."""
    frames = list(read_frames(select_gesture_clips()))
    _measure_frame_time(model, frames[:_WARM_UP_FRAME_COUNT])
    gesture_time_s = _measure_frame_time(model, frames)
    yield "`detect`, a gesture at 640x480", "", format_milliseconds(gesture_time_s)

    static_images = generate_noisy_images(frames[0].image, _STATIC_IMAGE_COUNT)
    static_frames = [
        Frame(static_images[index % _STATIC_IMAGE_COUNT], index / FRAME_RATE_HZ) for index in range(_STATIC_FRAME_COUNT)
    ]
    crowd_frames = list(open_source(CROWD_SEQUENCE)) * _CROWD_REPEAT_COUNT
    cases: list[tuple[str, str, EventModel, Iterable[Frame]]] = [
        ("A static scene with sensor noise", "0.1x", model, static_frames),
        ("Camera shake", "", model, add_camera_shake(frames)),
        ("A crowd, with `builtin`", "", load_model("builtin"), crowd_frames),
        ("160x120", "", model, resize_frames(frames, (160, 120))),
        ("1280x720", "", model, resize_frames(frames, (1280, 720))),
        ("1920x1080", "2x at most", model, resize_frames(frames, (1920, 1080))),
    ]
    for title, target, case_model, case_frames in cases:
        frame_time_s = _measure_frame_time(case_model, list(case_frames))
        measured = f"{frame_time_s / gesture_time_s:.2f}x ({format_milliseconds(frame_time_s)})"
        yield f"{title}, against the gesture", target, measured

    first_frames = frames[:_SAMPLE_SCALING_FRAME_COUNT]
    for sample_count in (1000, 35_000):
        base_time_s = _measure_frame_time(model, first_frames, TrackerSettings(samples=sample_count))
        tenfold_time_s = _measure_frame_time(model, first_frames, TrackerSettings(samples=10 * sample_count))
        measured = format_comparison(tenfold_time_s / base_time_s, tenfold_time_s, base_time_s)
        yield f"{10 * sample_count:,} samples, against {sample_count:,}", "11x at most", measured


def _measure_frame_time(model: EventModel, frames: list[Frame], settings: TrackerSettings = TrackerSettings()) -> float:
    """Return the CPU time of `detect` in seconds per frame."""
    start_time = process_time()
    list(detect(model, frames, settings))
    return (process_time() - start_time) / len(frames)


def _measure_farneback_time(frames: list[Frame]) -> float:
    """Return seconds per pair of decoded frames, with the parameters of OpenCV's tutorial."""
    pairs = list(pairwise(frames))[::_FARNEBACK_PAIR_STRIDE]
    start_time = perf_counter()
    for previous_frame, frame in pairs:
        cv2.calcOpticalFlowFarneback(
            previous_frame.image,
            frame.image,
            None,
            pyr_scale=0.5,
            levels=3,
            winsize=15,
            iterations=3,
            poly_n=5,
            poly_sigma=1.2,
            flags=0,
        )
    return (perf_counter() - start_time) / len(pairs)


def _measure_resnet_time() -> float:
    """Return seconds per forward pass of the network alone, in the faster of two memory formats."""
    import timm
    import torch

    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    pass_times_s = []
    for memory_format in (torch.contiguous_format, torch.channels_last):
        network = network.to(memory_format=memory_format)
        image = torch.rand(1, 3, 224, 224).to(memory_format=memory_format)
        with torch.inference_mode():
            network(image)  # Warm-up.
            start_time = perf_counter()
            for _ in range(_RESNET_PASS_COUNT):
                network(image)
        pass_times_s.append((perf_counter() - start_time) / _RESNET_PASS_COUNT)
    return min(pass_times_s)
