"""The identification session: observe from the next best view until the posterior is confident."""

from itertools import chain
from pathlib import Path

import numpy as np

from flow_recognition.errors import InputError
from flow_recognition.objects.geometry.sidecar import compute_unit_vectors
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.tracking.recognizer import Belief
from flow_recognition.teaching.execution.frame_selector import SweepRecording
from flow_recognition.teaching.execution.scheduler import Scheduler, SessionAbortedError
from flow_recognition.teaching.session.status import IdentificationResult, SessionReporter, ViewsphereState
from flow_recognition.teaching.session.sweep_recorder import SweepRecorder
from flow_recognition.teaching.viewpoints.next_best_view import MAX_SWEEP_COUNT, NextBestViewIdentifier
from flow_recognition.teaching.viewpoints.sweeps import Sweep

IDENTIFICATION_SWEEP_KIND = "arc_across"


class IdentifyTask:
    """Identifies the object on the table. The constructor raises `InputError` if there is no usable model.

    Attributes:
        result: The decision, once the session has finished.
    """

    name = ""

    def __init__(self, model_path: Path | None) -> None:
        if model_path is None:
            raise InputError("there is no model to identify with: set the parameter model")
        self._model = load_object_model(model_path)
        self._beliefs: list[Belief] = []
        self.result = IdentificationResult()

    async def run_session(self, recorder: SweepRecorder, scheduler: Scheduler, reporter: SessionReporter) -> str:
        """Record sweeps until the posterior is confident or no view remains, and return the result as a message."""
        viewsphere_state = reporter.viewsphere_state
        assert viewsphere_state is not None
        sweeps_by_view = recorder.planner.find_reachable_sweeps()
        all_sweeps = chain.from_iterable(sweeps_by_view.values())
        candidates = [sweep for sweep in all_sweeps if sweep.kind == IDENTIFICATION_SWEEP_KIND]
        identifier = await scheduler.run_in_thread(lambda: NextBestViewIdentifier(self._model))

        async def update_belief(sweep: Sweep, recording: SweepRecording) -> None:
            if not self._beliefs:
                await recorder.check_aim(recording)
            belief = await scheduler.run_in_thread(lambda: identifier.add_sweep(*recording))
            self._beliefs.append(belief)
            reporter.on_belief(belief)
            viewsphere_state.planned_views.discard(sweep.view_index)
            viewsphere_state.recorded_views.add(sweep.view_index)
            await scheduler.run_in_thread(lambda: self._update_entropies(identifier, viewsphere_state))
            reporter.report_progress(len(self._beliefs), MAX_SWEEP_COUNT)

        reporter.report_progress(0, MAX_SWEEP_COUNT)
        while True:
            sweep = await scheduler.run_in_thread(lambda: identifier.select_next_sweep(candidates))
            if sweep is None:
                break
            candidates.remove(sweep)
            trajectories = await recorder.plan_trajectories([sweep.name])
            await recorder.record_sweeps(trajectories, update_belief)
        if not self._beliefs:
            raise SessionAbortedError(
                "no collision-free path from the current joint positions to any view; jog the arm away from obstacles"
            )
        belief = self._beliefs[-1]
        suffix = f"after {len(self._beliefs)} sweep(s)"
        if identifier.is_confident:
            self.result = IdentificationResult(belief.label, float(belief.probabilities.max()))
            return f"it is {self.result.label!r} ({self.result.probability:.0%}), {suffix}"
        self.result = IdentificationResult(None, float(belief.unknown))
        return f"low confidence {suffix}: it may be an unknown object ({belief.unknown:.0%})"

    def _update_entropies(self, identifier: NextBestViewIdentifier, viewsphere_state: ViewsphereState) -> None:
        class_count = len(self._model.objects) + 1
        best_class_index = int(self._beliefs[-1].probabilities.argmax())
        entropy_map = identifier.get_entropy_map(best_class_index)
        uniform_prior = np.full(class_count, 1 / class_count)
        viewsphere_state.entropies = (
            compute_unit_vectors(entropy_map.directions),
            entropy_map.compute_entropies(uniform_prior),
        )
