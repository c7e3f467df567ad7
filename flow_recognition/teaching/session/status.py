"""The status of a session, and the reporter through which a node receives it for ``~/progress``."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # Every node imports this module through its diagnostics, and these load Numba and SciPy.
    from flow_recognition.objects.tracking.recognizer import Belief
    from flow_recognition.teaching.robot.cell_geometry import CellGeometry
    from flow_recognition.teaching.robot.rig import Rig
    from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
TERMINAL_STATES = ("idle", "finished", "halted")


@dataclass(frozen=True)
class SessionStatus:
    """One status update.

    Attributes:
        session_number: The number of sessions since the trainer started.
        object_name: The object being taught.
        state: ``idle``, ``planning``, ``waiting``, ``moving``, ``learning``, ``finished`` or ``halted``.
        message: The current activity, the result, or the cause of a halt.
        done_count: The number of sweeps recorded, out of `total_count`.
    """

    session_number: int = 0
    object_name: str = ""
    state: str = "idle"
    message: str = "waiting for ~/start"
    done_count: int = 0
    total_count: int = 0

    @property
    def has_ended(self) -> bool:
        """Whether no session is in progress."""
        return self.state in TERMINAL_STATES


@dataclass
class ViewsphereState:
    """The state of each view of the viewsphere. A view that is neither planned nor recorded is unreachable.

    Attributes:
        entropies: The training directions of the most probable object, shape (n, 3), and the entropy that remains
            after a first observation from each, shape (n,).
    """

    rig: "Rig"
    planned_views: set[int] = field(default_factory=set)
    recorded_views: set[int] = field(default_factory=set)
    entropies: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None


@dataclass(frozen=True, eq=False)
class PlannedMove:
    """A trajectory, with what is needed to draw it. `start_positions` include the joints that it does not move."""

    geometry: "CellGeometry"
    trajectory: "JointSpaceTrajectory"
    start_positions: dict[str, float]


@dataclass(frozen=True)
class IdentificationResult:
    """The outcome of an identification. The default is that of one that failed or was cancelled.

    Attributes:
        label: The object, or None without a confident decision.
        probability: That of `label`, or that of an unknown object if `label` is None.
    """

    label: str | None = None
    probability: float = 0.0


@dataclass
class SessionReporter:
    """Holds the current status, and passes each change to a callback.

    Attributes:
        on_result: Called with None when an identification starts, and with its outcome before its last status.
        on_move: Called with a move and whether it waits for ``~/step``, before the status that announces it.
    """

    on_status: Callable[[SessionStatus], None]
    on_belief: Callable[["Belief"], None]
    on_result: Callable[[IdentificationResult | None], None]
    on_move: Callable[[PlannedMove, bool], None]
    log_info: Callable[[str], object]
    log_warning: Callable[[str], object]
    status: SessionStatus = field(default_factory=SessionStatus)
    viewsphere_state: ViewsphereState | None = None

    def begin_session(self, object_name: str) -> None:
        """Report the start of the next session."""
        self.status = SessionStatus(self.status.session_number + 1, object_name)
        self.viewsphere_state = None
        self.report_state("planning", "connecting to the arm and the camera")

    def report_state(self, state: str, message: str) -> None:
        """Report a new state and message."""
        self.status = replace(self.status, state=state, message=message)
        self.on_status(self.status)

    def report_progress(self, done_count: int, total_count: int) -> None:
        """Report new sweep counts."""
        self.status = replace(self.status, done_count=done_count, total_count=total_count)
        self.on_status(self.status)
