"""The session life cycle of trainer_node, without ROS. One session runs at a time, and only on request."""

import traceback
from collections.abc import Callable, Coroutine
from pathlib import Path

from flow_recognition.errors import InputError
from flow_recognition.settings import SessionSettings, TrainerSettings
from flow_recognition.teaching.execution.cell_state import CellState, TrajectoryController
from flow_recognition.teaching.execution.scheduler import Scheduler, SessionAbortedError
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.rig_file import read_rig
from flow_recognition.teaching.session.identify_task import IdentifyTask
from flow_recognition.teaching.session.setup import SessionSetup
from flow_recognition.teaching.session.status import IdentificationResult, SessionReporter
from flow_recognition.teaching.session.teach_task import TeachTask


class SessionManager:
    """Owns the session coroutine. A request that cannot be met raises `InputError`.

    Args:
        find_stop_reason: Returns why the stop input forbids motion, or None if it permits it.

    Attributes:
        next_mode: The value of ``mode`` after the last session: ``extend`` and ``replace`` hold for one session only.
    """

    def __init__(
        self,
        settings: TrainerSettings,
        reporter: SessionReporter,
        get_controller: Callable[[str], TrajectoryController],
        list_joint_publishers: Callable[[], list[str]],
        find_stop_reason: Callable[[], str | None],
    ) -> None:
        self._rig_path = Path(settings.rig).expanduser()
        self._output_directory = Path(settings.folder).expanduser().absolute()
        self._model_path = Path(settings.model).expanduser().absolute() if settings.model else None
        self._reporter = reporter
        self._find_stop_reason = find_stop_reason
        self._scheduler = Scheduler(poll_stop=self._poll_stop_input)
        self.cell = CellState(self._scheduler, get_controller, list_joint_publishers)
        self._setup = SessionSetup(self.cell, self._scheduler, reporter, settings.patience)
        self._session: Coroutine[None, None, None] | None = None
        self._is_identifying = False
        self.next_mode: str | None = None

    @property
    def is_running(self) -> bool:
        """Whether a session is in progress."""
        return self._session is not None

    @property
    def needs_ticks(self) -> bool:
        """Whether `run_tick` must be called every few milliseconds. An unconfirmed cancel outlives its session."""
        return self.is_running or self.cell.goal_pending_cancel is not None

    def reload_rig(self) -> Rig:
        """Read the rig file. Each session calls this, because the file changes with the object's size."""
        return read_rig(self._rig_path)

    def check_idle(self) -> None:
        """Raise `InputError` if a session is running."""
        if self.is_running:
            raise InputError("a session is running; wait for its end, or cancel it")

    def start_teaching(self, options: SessionSettings) -> None:
        """Start a session that teaches an object."""
        self._check_start_allowed()
        rig = self.reload_rig()
        try:
            task = TeachTask(rig, options, self._output_directory, self._model_path)
            self._start_session(task, rig, options)
        except OSError as error:
            raise InputError(_format_os_error(error)) from error

    def start_identification(self, options: SessionSettings) -> None:
        """Start a session that identifies the object on the table. A rejection replaces the previous result too."""
        try:
            self._check_start_allowed()
            self._start_session(IdentifyTask(self._model_path), self.reload_rig(), options)
        except InputError:
            if not self._is_identifying:
                self._reporter.on_result(IdentificationResult())
            raise
        self._is_identifying = True
        self._reporter.on_result(None)

    def allow_step(self) -> None:
        """Allow the move that has been announced. Steps cannot be granted in advance."""
        if self._reporter.status.state != "waiting":
            raise InputError("no move is waiting")
        self._poll_stop_input()
        if self._scheduler.stop_reason:
            raise InputError(self._scheduler.stop_reason)
        self._reporter.report_state("moving", self._reporter.status.message.removeprefix("next: "))

    def stop_session(self, reason: str) -> None:
        """Have the session halt with `reason` at its next tick."""
        if not self.is_running:
            raise InputError("no session is running")
        self._scheduler.stop_reason = self._scheduler.stop_reason or reason

    def on_stop_input(self, reason: str) -> None:
        """Halt the session, if any. A release does not undo this. Training continues, because no motion follows it."""
        if self.is_running and self._reporter.status.state != "learning":
            self.stop_session(reason)

    def run_tick(self) -> None:
        """Repeat an unconfirmed cancel, and resume the session."""
        self._scheduler.advance_clock()
        self._poll_stop_input()
        self.cell.repeat_cancel()
        if self._session:
            try:
                self._session.send(None)
            except StopIteration:
                self._session = None
        elif self.cell.goal_pending_cancel is None:
            self._reporter.log_warning("The controller has confirmed that the cancelled goal has ended")

    def _poll_stop_input(self) -> None:
        reason = self._find_stop_reason()
        if reason:
            self.on_stop_input(reason)

    def _check_start_allowed(self) -> None:
        self.check_idle()
        reason = self._find_stop_reason()
        if reason:
            raise InputError(reason)

    def _start_session(self, task: TeachTask | IdentifyTask, rig: Rig, options: SessionSettings) -> None:
        self._scheduler.stop_reason = None
        self.next_mode = None
        self.cell.reset(rig)
        self._reporter.begin_session(task.name)
        self._session = self._run_session(task, rig, options)

    async def _run_session(self, task: TeachTask | IdentifyTask, rig: Rig, options: SessionSettings) -> None:
        state = "halted"
        try:
            recorder = await self._setup.create_recorder(rig, options.step)
            message = await task.run_session(recorder, self._scheduler, self._reporter)
            state = "finished"
        except (SessionAbortedError, InputError) as error:
            message = str(error)
        except OSError as error:
            message = _format_os_error(error)
        except Exception as error:  # The goal is already cancelled, and the node must survive to report the cause.
            self._reporter.log_warning(traceback.format_exc())
            message = f"internal error in the trainer: {error!r}"
        self.cell.repeat_cancel()  # Releases a goal that has just ended.
        if isinstance(task, TeachTask) and not options.trial:
            self.next_mode = "resume" if task.store.is_resumable else "new"
        if isinstance(task, IdentifyTask):
            self._is_identifying = False
            self._reporter.on_result(task.result)
        self._reporter.report_state(state, message)


def _format_os_error(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
