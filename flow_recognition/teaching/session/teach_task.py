"""The teaching session: check the aim, record each sweep that is not on disk yet, and train."""

from itertools import chain
from pathlib import Path
from threading import Event

from flow_recognition.common.paths import path_exists
from flow_recognition.common.storage import check_writable, lock_file
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.serialization import load_object_model, save_object_model
from flow_recognition.objects.training.trainer import train_object
from flow_recognition.settings import FlowSettings, ObjectTrainingSettings, SessionSettings
from flow_recognition.teaching.execution.frame_selector import SweepRecording
from flow_recognition.teaching.execution.scheduler import CANCEL_REASON, Scheduler, SessionAbortedError
from flow_recognition.teaching.planning.session_plan import format_aim_sweep_name, select_aim_view
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.session.status import SessionReporter
from flow_recognition.teaching.session.sweep_recorder import SweepRecorder
from flow_recognition.teaching.session.sweep_store import SweepStore, is_same_name, validate_object_name
from flow_recognition.teaching.viewpoints.sweeps import Sweep


class TeachTask:
    """Teaches one object. The constructor raises `InputError` for whatever can be rejected without the arm."""

    def __init__(self, rig: Rig, options: SessionSettings, output_directory: Path, model_path: Path | None) -> None:
        self._is_trial = options.trial
        self._model_path = model_path
        output_directory.mkdir(parents=True, exist_ok=True)
        check_writable(output_directory / ".probe")
        if options.trial:
            self.name = options.object_name
            self.store = SweepStore.create_for_trial(output_directory)
            return
        self.name = validate_object_name(options.object_name)
        if model_path:
            check_writable(model_path)
        model = self._load_model()
        geometry = [*rig.object_centre.tolist(), *rig.object_size.tolist(), rig.view_count]
        self.store = SweepStore.open_for_object(
            output_directory, self.name, options.mode, model.objects if model else (), geometry
        )

    async def run_session(self, recorder: SweepRecorder, scheduler: Scheduler, reporter: SessionReporter) -> str:
        """Record the missing sweeps, update the model, and return a summary."""
        sweeps_by_view = recorder.planner.find_reachable_sweeps()
        aim_view_index = select_aim_view(sweeps_by_view)
        all_sweeps = list(chain.from_iterable(sweeps_by_view.values()))
        sweeps = sweeps_by_view[aim_view_index] if self._is_trial else all_sweeps
        aim_sweep_name = format_aim_sweep_name(aim_view_index)
        unreachable_views = sorted(set(range(recorder.planner.arm.rig.view_count)) - set(sweeps_by_view))
        if unreachable_views:
            view_list = ", ".join(map(str, unreachable_views))
            reporter.log_warning(f"{len(unreachable_views)} views are unreachable, and are skipped: {view_list}")
        recorded_sweeps = [sweep for sweep in sweeps if self.store.has_sweep(sweep.name)]
        missing_names = {sweep.name for sweep in sweeps} - {sweep.name for sweep in recorded_sweeps}
        if missing_names:
            await self._record_sweeps(recorder, scheduler, reporter, aim_sweep_name, missing_names, recorded_sweeps)
        if self._is_trial:
            return f"the trial passed the aim check; its sweeps are in {self.store.directory}"
        if self._model_path:
            reporter.report_state("learning", "training on the sweeps")
            await self.update_model(scheduler)
        self.store.mark_finished()
        view_count = len({sweep.view_index for sweep in recorded_sweeps})
        model_clause = f", and {self._model_path} contains {self.name!r}" if self._model_path else ""
        return f"{len(recorded_sweeps)} sweeps from {view_count} views are in {self.store.directory}{model_clause}"

    async def update_model(self, scheduler: Scheduler) -> None:
        """Train on the stored sweeps and add the object to the model file. A stop request returns at once."""
        abandoned = Event()
        try:
            await scheduler.run_in_thread(lambda: self._train_and_save(abandoned))
        except SessionAbortedError as error:
            if scheduler.stop_reason == CANCEL_REASON:
                raise SessionAbortedError("Cancelled; sweeps kept. Resume to train on them") from error
            raise
        finally:
            abandoned.set()

    async def _record_sweeps(
        self,
        recorder: SweepRecorder,
        scheduler: Scheduler,
        reporter: SessionReporter,
        aim_sweep_name: str,
        missing_names: set[str],
        recorded_sweeps: list[Sweep],
    ) -> None:
        """Record the sweeps of `missing_names`, appending them to `recorded_sweeps`."""
        trajectories = await recorder.plan_trajectories([aim_sweep_name], missing_names - {aim_sweep_name})
        pending_sweeps = {trajectory.sweep.name: trajectory.sweep for trajectory in trajectories if trajectory.sweep}
        if aim_sweep_name not in pending_sweeps:
            raise SessionAbortedError(
                "no collision-free path from the current joint positions to the first view; "
                "jog the arm away from obstacles"
            )
        if aim_sweep_name not in missing_names:
            del pending_sweeps[aim_sweep_name]  # It is on disk, and is repeated only to check the aim.

        def report_progress() -> None:
            assert reporter.viewsphere_state is not None
            pending_views = {sweep.view_index for sweep in pending_sweeps.values()}
            started_views = {sweep.view_index for sweep in recorded_sweeps}
            reporter.viewsphere_state.planned_views = pending_views
            reporter.viewsphere_state.recorded_views = started_views - pending_views
            reporter.report_progress(len(recorded_sweeps), len(recorded_sweeps) + len(pending_sweeps))

        async def store_sweep(sweep: Sweep, recording: SweepRecording) -> None:
            def save_sweep() -> None:
                self.store.save_sweep(sweep.name, *recording)
                recorded_sweeps.append(pending_sweeps.pop(sweep.name))

            if sweep.name == aim_sweep_name and not self._is_trial:
                await recorder.check_aim(recording)
            if sweep.name in pending_sweeps:
                try:
                    await scheduler.run_in_thread(save_sweep, interruptible=False)
                finally:
                    report_progress()
            if sweep.name == aim_sweep_name and self._is_trial:  # A trial keeps the clip that shows the error.
                await recorder.check_aim(recording)

        report_progress()
        await recorder.record_sweeps(trajectories, store_sweep)
        if pending_sweeps:
            sweep_list = ", ".join(pending_sweeps)
            reporter.log_warning(f"Skipping {len(pending_sweeps)} sweeps without a collision-free path: {sweep_list}")

    def _train_and_save(self, abandoned: Event) -> None:
        def raise_if_abandoned(*_progress: object) -> None:
            if abandoned.is_set():
                raise SessionAbortedError(CANCEL_REASON)

        assert self._model_path is not None
        model = self._load_model()
        method = model.method if model else ObjectTrainingSettings().method
        flow_settings = model.flow if model else FlowSettings()
        template = train_object(self.store.directory, method, flow_settings, raise_if_abandoned)
        with lock_file(self._model_path):
            model = self._load_model()  # Another process may have changed it during training.
            if model and (model.method, model.flow) != (method, flow_settings):
                raise SessionAbortedError(
                    f"{self._model_path} was replaced by a model with other settings; resume to train with those"
                )
            existing_templates = model.objects if model else ()
            other_templates = [other for other in existing_templates if not is_same_name(other.name, self.name)]
            raise_if_abandoned()
            save_object_model(ObjectModel(method, flow_settings, (*other_templates, template)), self._model_path)

    def _load_model(self) -> ObjectModel | None:
        return load_object_model(self._model_path) if self._model_path and path_exists(self._model_path) else None
