"""Many clips on one core, on two cores, and on a local Dask cluster of two workers. Start-up is included."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from distributed import LocalCluster

from benchmarks.support.harness import (
    TURNTABLE_TRAINING_DIRECTORY,
    Row,
    create_work_directory,
    find_data_files,
    run_command,
)
from benchmarks.support.timing import limit_cores

_WORD_CLIP_COUNT = 60
_TURNTABLE_REPEAT_COUNT = 4
_WARM_UP_CLIP_COUNT = 4


class _TimedOutput(NamedTuple):
    """A command's wall time, with its standard output or the model file that it wrote."""

    wall_time_s: float
    output: str | bytes


def run_benchmark() -> Iterator[Row]:
    """Yield the parallel speed-up of ``detect`` and ``recognize``, and whether their output equals the serial one."""
    word_clips = find_data_files("words/test/*.mp4")[:_WORD_CLIP_COUNT]
    turntable_clips = find_data_files("turntable/test/*/*.mp4") * _TURNTABLE_REPEAT_COUNT
    with create_work_directory() as work_directory, start_local_cluster() as scheduler_address:
        object_model_path = work_directory / "objects.npz"
        run_command("train-objects", TURNTABLE_TRAINING_DIRECTORY, "-o", object_model_path)
        cases = (("detect", "builtin", word_clips), ("recognize", object_model_path, turntable_clips))
        for subcommand, model, clips in cases:
            # Fills Numba's cache, and warms up the workers.
            run_command(subcommand, model, *clips[:_WARM_UP_CLIP_COUNT], "--cluster", scheduler_address)
            title = f"`{subcommand}`, {len(clips)} clips"
            yield from measure_speed_up(title, [subcommand, model, *clips, "--json"], scheduler_address)

        arguments = ["detect", "builtin", *word_clips[:3]]
        default_run = _time_command(arguments)
        serial_run = _time_command([*arguments, "--jobs", 1])
        yield "`detect`, 3 clips: the default against `--jobs 1`", "1x, equal", _compare_runs(default_run, serial_run)


@contextmanager
def start_local_cluster() -> Iterator[str]:
    """Start a Dask cluster of two single-threaded workers on this machine, and yield its scheduler's address."""
    preload = ["flow_recognition.flow.own_process"]
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", preload=preload) as cluster:
        yield cluster.scheduler_address


def measure_speed_up(
    title: str, arguments: Sequence[object], scheduler_address: str, output_path: Path | None = None
) -> Iterator[Row]:
    """Yield a command's speed-up over one core, on two cores and on the cluster.

    Args:
        title: The start of the rows' titles.
        arguments: The arguments of ``flow-recognition``.
        scheduler_address: The address of the Dask scheduler.
        output_path: The file to compare between runs. If None, standard output is compared.
    """
    with limit_cores(2):
        parallel_run = _time_command(arguments, output_path)
    with limit_cores(1):
        serial_run = _time_command(arguments, output_path)
    yield f"{title}: two cores against one", "1.7x, equal", _compare_runs(parallel_run, serial_run)
    cluster_run = _time_command([*arguments, "--cluster", scheduler_address], output_path)
    yield f"{title}: two Dask workers against one core", "equal", _compare_runs(cluster_run, serial_run)


def _time_command(arguments: Sequence[object], output_path: Path | None = None) -> _TimedOutput:
    result = run_command(*arguments)
    output = output_path.read_bytes() if output_path else result.stdout
    return _TimedOutput(result.wall_time_s, output)


def _compare_runs(parallel_run: _TimedOutput, serial_run: _TimedOutput) -> str:
    speed_up = serial_run.wall_time_s / parallel_run.wall_time_s
    equality = "equal" if parallel_run.output == serial_run.output else "DIFFERENT"
    return f"{speed_up:.2f}x ({parallel_run.wall_time_s:.1f} s against {serial_run.wall_time_s:.1f} s), {equality}"
