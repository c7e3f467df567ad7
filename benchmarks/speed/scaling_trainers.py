"""Both trainers on one core, on two cores, and on a local Dask cluster of two workers."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.scaling import measure_speed_up, start_local_cluster
from benchmarks.support.harness import (
    GESTURES_DIRECTORY,
    TURNTABLE_TRAINING_DIRECTORY,
    Row,
    create_work_directory,
    run_command,
)

_COPIES_PER_OBJECT = 4
"""Training on the 20 turntable objects alone takes little longer than start-up."""


def run_benchmark() -> Iterator[Row]:
    """Yield the parallel speed-up of both trainers, and whether their models equal the serial ones."""
    with create_work_directory() as work_directory, start_local_cluster() as scheduler_address:
        objects_directory = work_directory / "objects"
        object_count = _link_object_copies(objects_directory)
        model_path = work_directory / "objects.npz"
        # Warms up the workers.
        run_command("train-objects", TURNTABLE_TRAINING_DIRECTORY, "-o", model_path, "--cluster", scheduler_address)
        arguments = ["train-objects", objects_directory, "-o", model_path]
        yield from measure_speed_up(
            f"`train-objects`, {object_count} objects", arguments, scheduler_address, model_path
        )

        model_path = work_directory / "events.npz"
        arguments = ["train-events", GESTURES_DIRECTORY / "test_p1.csv", "-o", model_path]
        yield from measure_speed_up("`train-events`, 9 clips", arguments, scheduler_address, model_path)


def _link_object_copies(output_directory: Path) -> int:
    """Link every turntable object into `output_directory` under several names, and return the number of links."""
    output_directory.mkdir()
    object_directories = list(TURNTABLE_TRAINING_DIRECTORY.glob("*"))
    for object_directory in object_directories:
        for copy_index in range(_COPIES_PER_OBJECT):
            link_path = output_directory / f"{object_directory.name}_{copy_index}"
            link_path.symlink_to(object_directory)
    return len(object_directories) * _COPIES_PER_OBJECT
