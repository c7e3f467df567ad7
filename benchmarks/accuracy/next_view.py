"""Active recognition of a scan at a random rotation: next-best-view selection against random views. All rendered."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.support.harness import HIGH_CONFIDENCE, Row, create_work_directory, find_data_files
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Sidecar, Volume
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.training.trainer import train_objects
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.sim.objects.mesh import read_mesh
from flow_recognition.sim.rig.wrist_camera import TabletopScene
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig
from flow_recognition.teaching.session.sweep_store import SweepStore
from flow_recognition.teaching.viewpoints.next_best_view import MAX_SWEEP_COUNT, NextBestViewIdentifier
from flow_recognition.teaching.viewpoints.sweeps import Sweep

_TRIALS_PER_SCAN = 20
_OBJECT_VOLUME = Volume((0, 0, 0), (0.34, 0.34, 0.26))
"""The same for all objects, because a fitted size would reveal the label."""
_CAMERA_FOV_DEG = 50
_IMAGE_SIZE_PX = (320, 240)


class _Outcome(NamedTuple):
    """The number of sweeps of one identification, and whether its most probable object was the true one."""

    sweep_count: int
    is_correct: bool


class _Trial(NamedTuple):
    """The outcomes of both view selection policies from the same first view."""

    next_best_view: _Outcome
    random_view: _Outcome


def run_benchmark() -> Iterator[Row]:
    """Yield the mean sweep count and the accuracy of both policies, over trials with an ambiguous first view."""
    scans = find_data_files("scans/*.obj")
    sweeps = _find_reachable_sweeps()
    with create_work_directory() as sweeps_directory:
        BatchExecutor().map(
            "Recording", lambda scan: _record_sweeps(scan, sweeps, sweeps_directory), scans, use_processes=True
        )
        model = train_objects(sweeps_directory)
        trials_by_scan = BatchExecutor().map(
            "Identifying", lambda scan: _run_trials(scan, sweeps, model), scans, use_processes=True
        )

    trials: list[_Trial] = list(chain.from_iterable(trials_by_scan))
    yield "Trials with an ambiguous first view", "", f"{len(trials)} of {_TRIALS_PER_SCAN * len(scans)}"
    sweep_count, accuracy = np.mean([trial.next_best_view for trial in trials], axis=0)
    random_sweep_count, random_accuracy = np.mean([trial.random_view for trial in trials], axis=0)
    reduction = 1 - sweep_count / random_sweep_count
    measured = f"{reduction:.0%} fewer: {sweep_count:.2f} against {random_sweep_count:.2f}, including the first"
    yield "Sweeps to a decision, next best view against random", "30% fewer", measured
    yield "Accuracy, next best view against random", "equal", f"{accuracy:.1%} against {random_accuracy:.1%}"


def _find_reachable_sweeps() -> list[Sweep]:
    """Return the ``arc_across`` sweeps that the simulated arm can execute."""
    rig = read_rig(DEMO_RIG_PATH).with_object_size(_OBJECT_VOLUME.size)
    sweeps_by_view = MotionPlanner(Arm(rig)).find_reachable_sweeps()
    return [sweep for sweep in chain.from_iterable(sweeps_by_view.values()) if sweep.kind == "arc_across"]


def _record_sweeps(scan: Path, sweeps: Sequence[Sweep], sweeps_directory: Path) -> None:
    store = SweepStore(sweeps_directory / scan.stem, 1, [])
    with TabletopScene(read_mesh(scan), _CAMERA_FOV_DEG, _IMAGE_SIZE_PX) as scene:
        for sweep in sweeps:
            frames, sidecar = scene.render_sweep(sweep, _OBJECT_VOLUME)
            store.save_sweep(sweep.name, frames, sidecar)


def _run_trials(scan: Path, sweeps: Sequence[Sweep], model: ObjectModel) -> list[_Trial]:
    """Return the trials of `scan` whose first view is ambiguous. The table differs from that of the training sweeps."""
    identifier = NextBestViewIdentifier(model)
    true_index = model.names.index(scan.stem)

    def identify_object(
        first_recording: tuple[list[Frame], Sidecar], rotation_rad: float, select_sweep: Callable[[int], Sweep | None]
    ) -> _Outcome:
        """Add sweeps until the decision. `select_sweep` receives the number of sweeps so far."""
        identifier.reset()
        belief = identifier.add_sweep(*first_recording)
        sweep_count = 1
        while sweep_count < MAX_SWEEP_COUNT and not identifier.is_confident:
            sweep = select_sweep(sweep_count)
            if sweep is None:
                break
            belief = identifier.add_sweep(*scene.render_sweep(sweep, _OBJECT_VOLUME, rotation_rad))
            sweep_count += 1
        return _Outcome(sweep_count, bool(belief.probabilities.argmax() == true_index))

    trials = []
    with limit_library_threads(), TabletopScene(read_mesh(scan), _CAMERA_FOV_DEG, _IMAGE_SIZE_PX, seed=1) as scene:
        for trial_index in range(_TRIALS_PER_SCAN):
            rng = np.random.default_rng([true_index, trial_index])
            shuffled_sweeps = [sweeps[index] for index in rng.permutation(len(sweeps))]
            rotation_rad = rng.uniform(0, 2 * np.pi)
            first_recording = scene.render_sweep(shuffled_sweeps[0], _OBJECT_VOLUME, rotation_rad)
            identifier.reset()
            first_belief = identifier.add_sweep(*first_recording)
            if first_belief.probabilities.max() < HIGH_CONFIDENCE:
                outcome = identify_object(first_recording, rotation_rad, lambda _: identifier.select_next_sweep(sweeps))
                random_outcome = identify_object(first_recording, rotation_rad, shuffled_sweeps.__getitem__)
                trials.append(_Trial(outcome, random_outcome))
    return trials
