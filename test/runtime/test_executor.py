"""`BatchExecutor` with trivial jobs. test/cli/runners/test_parallel_execution.py covers the commands and Dask."""

import logging
import os
import signal
import tempfile
import threading
from contextlib import closing
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
import pytest
from videos import encode_video

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.runtime.executor import MIN_FRAMES_FOR_WORKERS, BatchExecutor, raise_on_errors
from flow_recognition.settings import SourceSettings, WorkSettings

TWO_JOBS = WorkSettings(jobs=2)


@pytest.mark.parametrize("use_processes", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_map_files_keeps_order_and_user_paths(use_processes, tmp_path, monkeypatch):
    def read_file(path, index):
        if not Path(path).is_file():
            raise InputError(f"{path}: is missing")
        return Path(path).read_text(), index, os.getpid(), cv2.getNumThreads()

    monkeypatch.chdir(tmp_path)
    Path("a").write_text("aa")
    Path("b").write_text("bb")
    progress_reports = []
    executor = BatchExecutor(lambda *report: progress_reports.append(report), TWO_JOBS)
    source_settings = None if use_processes else SourceSettings()

    results = executor.map_files("Reading", read_file, ["a", "./c", "0", Path("b")], source_settings, range(4))

    first_result, missing_error, camera_error, last_result = results
    assert first_result[:2] == ("aa", 0)
    assert str(missing_error) == "./c: is missing"
    assert str(camera_error).startswith("0: is a camera")
    assert last_result[:2] == ("bb", 3)
    process_id, opencv_thread_count = first_result[2:]
    assert (process_id != os.getpid()) == use_processes
    assert opencv_thread_count == 1
    assert progress_reports == [("Reading", finished_count, 4) for finished_count in range(3)]


@pytest.mark.slow
def test_killed_worker_fails_only_its_file_and_leaves_nothing():
    def read_file(path):
        if path.endswith("fatal"):
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid(), tempfile.mkdtemp()

    executor = BatchExecutor(settings=TWO_JOBS)
    first_result, error, last_result = executor.map_files("", read_file, ["a", "fatal", "b"], None)
    assert str(error).startswith("fatal: its worker died")
    for process_id, temporary_directory in (first_result, last_result):
        assert not Path(f"/proc/{process_id}").exists()
        assert not Path(temporary_directory).exists()


@pytest.mark.slow
def test_map_in_processes_returns_results_and_logs_in_order(caplog):
    squares = np.arange(6) ** 2

    def look_up_square(index):
        logging.getLogger("flow_recognition.test").warning("job %d", index)
        return squares[index], os.getpid()

    results = BatchExecutor(settings=TWO_JOBS).map("", look_up_square, range(6), use_processes=True)
    values, process_ids = zip(*results, strict=True)
    assert list(values) == list(squares)
    assert os.getpid() not in process_ids
    assert caplog.messages == [f"job {index}" for index in range(6)]


def test_closing_results_cancels_reading_thread():
    has_started = threading.Event()

    class EndlessSource(FrameSource):
        def _read(self):
            has_started.set()
            return repeat(Frame(np.zeros((16, 16), np.uint8), 0.0))

    def read_file(path):
        if path.endswith("short"):
            return has_started.wait()
        return sum(1 for _ in EndlessSource(path))

    initial_thread_count = threading.active_count()
    executor = BatchExecutor(settings=TWO_JOBS)
    with closing(executor.map_files("", read_file, ["short", "endless"], SourceSettings())) as results:
        assert next(results)
    assert threading.active_count() <= initial_thread_count


def test_needs_workers_counts_frames_except_longest_file(tmp_path):
    images = np.zeros((MIN_FRAMES_FOR_WORKERS, 32, 32, 3), np.uint8)
    long_clip = encode_video(tmp_path / "long.mp4", images)
    short_clip = encode_video(tmp_path / "short.mp4", images[: len(images) // 10])
    executor = BatchExecutor(settings=TWO_JOBS)
    for files in ([], [long_clip], [short_clip] * 10, [long_clip, short_clip, "missing"]):
        assert not executor.needs_workers(files, SourceSettings())
    for files in ([long_clip] * 2, [short_clip] * 11):
        assert executor.needs_workers(files, SourceSettings())
    assert not BatchExecutor(settings=WorkSettings(jobs=1)).needs_workers([long_clip] * 2, SourceSettings())


def test_raise_on_errors_lists_every_error():
    assert raise_on_errors(iter([1, 2])) == [1, 2]
    with pytest.raises(InputError, match=r"^2 inputs cannot be used: a: bad; b: worse$"):
        raise_on_errors([InputError("a: bad"), 1, InputError("b: worse")])
