"""Session set-up: from a rig file and the cell's topics to a `SweepRecorder`."""

import pickle

from flow_recognition.teaching.execution.cell_state import CellState
from flow_recognition.teaching.execution.scheduler import Scheduler, SessionAbortedError
from flow_recognition.teaching.execution.trajectory_executor import DISCOVERY_TIMEOUT_S, TrajectoryExecutor
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.robot.arm import Arm, is_tf_required
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.session.status import SessionReporter, ViewsphereState
from flow_recognition.teaching.session.sweep_recorder import SweepRecorder


class SessionSetup:
    """Reuses the previous planner, with its cached solutions, while the geometry is unchanged."""

    def __init__(self, cell: CellState, scheduler: Scheduler, reporter: SessionReporter, timeout_s: float) -> None:
        self._cell = cell
        self._scheduler = scheduler
        self._reporter = reporter
        self._timeout_s = timeout_s
        self._planner_cache: dict[bytes, MotionPlanner] = {}

    async def create_recorder(self, rig: Rig, is_stepping: bool) -> SweepRecorder:
        """Connect to the cell, find the reachable views, and return a recorder for them."""
        executor = TrajectoryExecutor(self._cell, self._scheduler, rig, self._timeout_s)
        await executor.connect()
        urdf_text = None if rig.urdf_path else await self._wait_for_description()
        if is_tf_required(rig, urdf_text):
            rig = await self._resolve_mount(rig)
        self._reporter.report_state("planning", "finding the reachable views")
        planner = await self._scheduler.run_in_thread(lambda: self._get_planner(rig, urdf_text))
        if not planner.find_reachable_sweeps():
            raise SessionAbortedError(
                "no view is reachable; `flow-recognition plan` gives the cause and suggests an object position"
            )
        self._reporter.viewsphere_state = ViewsphereState(rig, planned_views=set(planner.find_reachable_sweeps()))
        return SweepRecorder(self._cell, self._scheduler, executor, planner, self._reporter, is_stepping)

    def _get_planner(self, rig: Rig, urdf_text: str | None) -> MotionPlanner:
        cache_key = pickle.dumps((rig, rig.urdf_path.read_bytes() if rig.urdf_path else urdf_text))
        if cache_key not in self._planner_cache:
            planner = MotionPlanner(Arm(rig, urdf_text))
            planner.find_reachable_sweeps()  # Fills its cache here, in the worker thread.
            self._planner_cache = {cache_key: planner}
        return self._planner_cache[cache_key]

    async def _wait_for_description(self) -> str | None:
        if not await self._scheduler.wait_until(lambda: self._cell.description, self._timeout_s + DISCOVERY_TIMEOUT_S):
            raise SessionAbortedError("no message received on robot_description, and the rig file names no URDF")
        return self._cell.description

    async def _resolve_mount(self, rig: Rig) -> Rig:
        frame = rig.mount.frame or ""
        link = rig.mount.link
        transforms = self._cell.transforms
        await self._scheduler.wait_until(
            lambda: transforms.lookup_pose(frame, link) is not None, self._timeout_s + DISCOVERY_TIMEOUT_S
        )
        pose = transforms.lookup_pose(frame, link)
        if pose is None:
            raise SessionAbortedError(
                f"neither the URDF nor /tf_static connects the camera's frame {frame!r} to {link!r}"
            )
        return rig.with_mount_pose(pose)
