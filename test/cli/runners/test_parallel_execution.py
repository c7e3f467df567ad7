"""Batches in worker processes, and on a Dask scheduler with two workers on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest
from command_line import build_command, invoke_expecting_error, invoke_with_exit_code, parse_json_lines
from distributed import Client
from videos import encode_video

import flow_recognition as fr
from flow_recognition.events.alignment.flow_cache import cache_flow
from flow_recognition.runtime import dask_cluster, executor

DASK_EXECUTABLE = Path(sys.executable).with_name("dask")
LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
TIMEOUT_S = 120

pytestmark = pytest.mark.slow


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start_dask(stack, directory, *arguments):
    command = [DASK_EXECUTABLE, *arguments, *LOOPBACK_OPTIONS]
    process = subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.kill)


def start_scheduler(stack, directory):
    """Start a scheduler, and return its address."""
    scheduler_file = directory / "scheduler.json"
    start_dask(stack, directory, "scheduler", "--port", "0", "--scheduler-file", scheduler_file)
    wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}"))
    return json.loads(scheduler_file.read_text())["address"]


def write_black_clip(path, frame_count, rate_hz):
    return encode_video(path, np.zeros((frame_count, 48, 64, 3), np.uint8), rate_hz=rate_hz)


def count_group_processes(group_id):
    """Return the number of processes in a process group, without zombies."""
    process_count = 0
    for stat_file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _parent_id, process_group_id = stat_file.read_text().rpartition(")")[2].split()[:3]
            process_count += state != "Z" and int(process_group_id) == group_id
    return process_count


@pytest.fixture(scope="module")
def cluster_address(tmp_path_factory):
    """The address of a cluster whose workers have another working directory than the tests."""
    directory = tmp_path_factory.mktemp("cluster")
    worker_options = ("--nthreads", "1", "--no-nanny", "--local-directory", directory)
    with ExitStack() as stack:
        address = start_scheduler(stack, directory)
        for _ in range(2):
            start_dask(stack, directory, "worker", address, *worker_options)
        with Client(address, timeout=TIMEOUT_S, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=TIMEOUT_S)
        yield address


@pytest.fixture
def _force_workers(monkeypatch):
    monkeypatch.setattr(executor, "MIN_FRAMES_FOR_WORKERS", 0)


@pytest.mark.usefixtures("_force_workers")
def test_detect_output_is_independent_of_execution_settings(
    demo_model, wave_clip, cluster_address, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(wave_clip, "wave.mp4")
    Path("bad.mp4").write_text("not a video")
    write_black_clip("low_rate.mp4", frame_count=10, rate_hz=2)
    arguments = ("detect", demo_model, "./wave.mp4", "bad.mp4", "low_rate.mp4", "wave.mp4", "missing.mp4", "--json")

    serial_result = invoke_with_exit_code(1, *arguments, "--jobs", 1)

    assert [record["source"] for record in parse_json_lines(serial_result.stdout)] == ["./wave.mp4", "wave.mp4"]
    first_error, warning, second_error = serial_result.stderr.splitlines()
    assert first_error.startswith("error: bad.mp4: ")
    assert warning.startswith("warning: the frame rate of 2.0 Hz is too low")
    assert second_error.startswith("error: missing.mp4: ")
    for options in (["--jobs", 2], ["--cluster", cluster_address]):
        result = invoke_with_exit_code(1, *arguments, *options)
        assert result.stdout == serial_result.stdout
        assert result.stderr == serial_result.stderr


def test_recognize_on_cluster_resolves_relative_paths_and_warns_once(
    object_model, object_clips, cluster_address, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    clips = [os.path.relpath(object_clips[name]) for name in ("bottle", "static")]
    arguments = ("recognize", object_model, *clips, "--distance", 0.9)
    serial_result = invoke_with_exit_code(0, *arguments, "--jobs", 1)
    cluster_result = invoke_with_exit_code(0, *arguments, "--cluster", cluster_address, "--overlay", "out")
    assert "bottle " in serial_result.stdout
    assert serial_result.stderr.count("warning: ") == 1
    assert cluster_result.stdout == serial_result.stdout
    assert cluster_result.stderr == serial_result.stderr
    assert sorted(path.name for path in Path("out").iterdir()) == ["bottle.overlay.mp4", "static.overlay.mp4"]


def test_api_results_are_independent_of_execution_settings(
    demo_model, object_model, wave_clip, object_clips, cluster_address
):
    event_model = fr.load_model(demo_model)
    loaded_object_model = fr.load_object_model(object_model)
    expected_events = list(fr.detect(event_model, wave_clip))
    expected_answer = fr.recognize(loaded_object_model, object_clips["bottle"])
    for settings in (fr.WorkSettings(jobs=2), fr.WorkSettings(cluster=cluster_address)):
        error, *event_lists = fr.detect_each(event_model, ["missing.mp4", wave_clip, wave_clip], spread=settings)
        answers = fr.recognize_each(loaded_object_model, [object_clips["bottle"]] * 2, spread=settings)
        assert str(error) == "missing.mp4: no such file or directory"
        assert event_lists == [expected_events] * 2
        assert list(answers) == [expected_answer] * 2


@pytest.mark.usefixtures("_force_workers")
def test_training_data_is_independent_of_execution_settings(
    make_training_directory, wave_clip, cluster_address, tmp_path, monkeypatch
):
    training_directory = make_training_directory({"mug": "mug", "ring": "ring"})
    model_file = tmp_path / "model.npz"
    monkeypatch.chdir(wave_clip.parent)
    relative_clip = Path(wave_clip.name)
    outputs = []
    for settings in (fr.WorkSettings(jobs=1), fr.WorkSettings(jobs=2), fr.WorkSettings(cluster=cluster_address)):
        fr.save_object_model(fr.train_objects(training_directory, spread=settings), model_file)
        batch_executor = executor.BatchExecutor(settings=settings)
        with cache_flow([relative_clip], fr.FlowSettings(), fr.SourceSettings(), batch_executor) as cached_clips:
            cached_clip = cached_clips[relative_clip]
            outputs.append((model_file.read_bytes(), cached_clip.cache_path.read_bytes(), list(cached_clip.times)))
    assert outputs[0] == outputs[1] == outputs[2]


def test_training_error_lists_every_unusable_file(make_training_directory, object_clips, wave_clip):
    training_directory = make_training_directory({"mug": "mug"})
    (training_directory / "rock").mkdir()
    shutil.copy(object_clips["static"], training_directory / "rock")
    bad_files = [training_directory / "mug" / name for name in ("a.mp4", "z.mp4")]
    for file in bad_files:
        file.write_text("not a video")
    with pytest.raises(fr.InputError, match=r"^3 inputs .*a\.mp4: is not a .*z\.mp4: is not a .*rock: no usable"):
        fr.train_objects(training_directory)
    with pytest.raises(fr.InputError, match=r"^2 inputs .*a\.mp4: is not a .*z\.mp4: is not a"):
        fr.train([fr.Example(file, "wave") for file in (bad_files[0], wave_clip, bad_files[1])])


@pytest.mark.parametrize("worker_state", ["starting", "writing"])
def test_sigint_leaves_no_process_and_no_partial_file(demo_model, tmp_path, worker_state):
    clip = write_black_clip(tmp_path / "black.mp4", executor.MIN_FRAMES_FOR_WORKERS, rate_hz=25)
    output_directory = tmp_path / "out"
    temporary_directory = tmp_path / "tmp"
    temporary_directory.mkdir()
    options = ("--jobs", 2, "--overlay", output_directory, "--bag", output_directory / "bags")
    with subprocess.Popen(
        build_command("detect", demo_model, *[clip] * 40, *options),
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            # The command, two resource trackers, and at least one worker.
            wait_until(lambda: count_group_processes(process.pid) >= 4)
            if worker_state == "writing":
                wait_until(lambda: any(output_directory.glob(".partial-*")))
        finally:
            os.killpg(process.pid, signal.SIGINT)
        error_output = process.stderr.read()
    wait_until(lambda: count_group_processes(process.pid) == 0)
    assert process.returncode == 130
    assert error_output.strip() == ""
    assert list(output_directory.rglob(".partial-*")) == []
    assert list(temporary_directory.iterdir()) == []


def get_cluster_error(address):
    with pytest.raises(fr.InputError) as error:
        list(dask_cluster.map_on_cluster(str, [1], address, str))
    return str(error.value)


def test_unreachable_scheduler_raises_input_error(monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECTION_TIMEOUT_S", 0.3)
    with socket.socket() as bound_socket:  # It reserves a port, and does not listen.
        bound_socket.bind(("127.0.0.1", 0))
        _, port = bound_socket.getsockname()
        assert "no Dask scheduler answers" in get_cluster_error(f"tcp://127.0.0.1:{port}")
    assert "an address reads tcp://HOST:PORT" in get_cluster_error("nonsense://")


def test_cluster_without_workers_raises_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECTION_TIMEOUT_S", 3)
    with ExitStack() as stack:
        address = start_scheduler(stack, tmp_path)
        wait_until(lambda: "has no workers" in get_cluster_error(address))


def test_missing_dask_reports_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[dask]" in invoke_expecting_error("detect", "builtin", "a.mp4", "--cluster", "nonsense://")
