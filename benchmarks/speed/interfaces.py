"""Interface overhead: start-up, source formats, output files, and the Python API against the command line."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import flow_recognition as fr
from benchmarks.support.harness import (
    EXECUTABLE,
    TURNTABLE_TRAINING_DIRECTORY,
    Row,
    create_work_directory,
    find_data_files,
)
from benchmarks.support.sources import SOURCE_WRITERS, generate_gesture_frames, write_h264_video
from benchmarks.support.timing import measure_wall_time
from flow_recognition.runtime.thread_limits import limit_library_threads

_START_UP_FRAME_COUNT = 50
_START_UP_REPEAT_COUNT = 5
_READ_FRAME_COUNT_BY_SIZE = {(160, 120): 300, (640, 480): 100, (1920, 1080): 40}
_OUTPUT_FRAME_COUNT = 300
_REPEAT_COUNT = 2


def run_benchmark() -> Iterator[Row]:
    """Yield the start-up time of commands, the read time of source formats and the cost of output options."""
    with create_work_directory() as work_directory:
        object_model_path = work_directory / "objects.npz"
        _run_process(EXECUTABLE, "train-objects", TURNTABLE_TRAINING_DIRECTORY, "-o", object_model_path)
        yield from _measure_start_up(work_directory, object_model_path)
        yield from _measure_sources(work_directory)
        yield from _measure_outputs(work_directory, object_model_path)


def _measure_start_up(work_directory: Path, object_model_path: Path) -> Iterator[Row]:
    """Time commands to their exit. The clips are so short that this approximates the time to the first result."""
    walking_source = fr.open_source(find_data_files("actions/test/*walk*")[0])
    walking_clip = write_h264_video(work_directory / "walk", islice(walking_source, _START_UP_FRAME_COUNT))
    turntable_clip = find_data_files("turntable/test/*/*.mp4")[0]
    import_time_s = _measure_process([sys.executable, "-c", "import cv2, numba"], _START_UP_REPEAT_COUNT)
    cases: list[tuple[list[object], str]] = [
        (["--help"], "1x"),
        (["detect", "builtin", walking_clip], "3x"),
        (["recognize", object_model_path, turntable_clip], "3x"),
    ]
    for arguments, target in cases:
        wall_time_s = _measure_process([EXECUTABLE, *arguments], _START_UP_REPEAT_COUNT)
        measured = f"{wall_time_s / import_time_s:.1f}x ({wall_time_s:.2f} s against {import_time_s:.2f} s)"
        yield f"`{arguments[0]}` with a warm cache, against `import cv2, numba`", target, measured


def _measure_sources(work_directory: Path) -> Iterator[Row]:
    clips = [list(generate_gesture_frames(size, count)) for size, count in _READ_FRAME_COUNT_BY_SIZE.items()]
    resolutions = ", ".join(f"{width}x{height}" for width, height in _READ_FRAME_COUNT_BY_SIZE)
    for format_index, (source_format, write_source) in enumerate(SOURCE_WRITERS.items()):
        frame_times_ms = []
        for frames in clips:
            source_path = write_source(work_directory / f"{format_index}_{len(frames)}", frames)
            with limit_library_threads():
                read_time_s = measure_wall_time(partial(_read_source, source_path), _REPEAT_COUNT)
            frame_times_ms.append(1000 * read_time_s / len(frames))
        measured = ", ".join(f"{frame_time_ms:.2f}" for frame_time_ms in frame_times_ms)
        yield f"Reading a frame at {resolutions}: {source_format}", "", f"{measured} ms"


def _measure_outputs(work_directory: Path, object_model_path: Path) -> Iterator[Row]:
    """Time a whole video. ``recognize`` stops early unless it writes an output, so `observe` is its baseline."""
    video_path = write_h264_video(work_directory / "long", generate_gesture_frames((640, 480), _OUTPUT_FRAME_COUNT))
    title = f"{_OUTPUT_FRAME_COUNT} frames of 640x480"
    event_model = fr.load_model("builtin")
    recognizer = fr.ObjectRecognizer(fr.load_object_model(object_model_path))
    wall_time_s = measure_wall_time(lambda: list(fr.detect(event_model, video_path)), _REPEAT_COUNT)
    yield f"{title}: `detect` in Python, with the model loaded", "", f"{wall_time_s:.2f} s"
    wall_time_s = measure_wall_time(lambda: _exhaust_iterable(fr.observe(recognizer, video_path)), _REPEAT_COUNT)
    yield f"{title}: `observe` in Python, with the model loaded", "", f"{wall_time_s:.2f} s"
    wall_time_s = _measure_process([EXECUTABLE, "detect", "builtin", video_path], _REPEAT_COUNT)
    yield f"{title}: the command `detect`", "", f"{wall_time_s:.2f} s"
    for subcommand, model in (("detect", "builtin"), ("recognize", object_model_path)):
        for option, suffix in (("--overlay", ".mp4"), ("--plot", ".png"), ("--bag", ".mcap")):
            output_path = work_directory / f"{subcommand}{suffix}"
            wall_time_s = _measure_process([EXECUTABLE, subcommand, model, video_path, option, output_path])
            yield f"{title}: `{subcommand} {option}`", "", f"{wall_time_s:.2f} s"


def _read_source(source_path: Path) -> None:
    _exhaust_iterable(fr.open_source(source_path))


def _exhaust_iterable(items: Iterable[object]) -> None:
    for _ in items:
        pass


def _measure_process(command: list[object], repeat_count: int = 1) -> float:
    """Return the minimum wall time of `command`, in seconds."""
    return measure_wall_time(partial(_run_process, *command), repeat_count)


def _run_process(*command: object) -> None:
    """Run `command` with bytecode caching enabled, because an installed package has its bytecode."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run(list(map(str, command)), env=environment, capture_output=True, check=True)
