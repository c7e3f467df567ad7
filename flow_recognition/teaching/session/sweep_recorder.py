"""Executes validated plans and returns the frames of each sweep, for both teaching and identification."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from flow_recognition.objects.geometry.aim_check import find_alignment_error
from flow_recognition.teaching.execution.cell_state import CellState
from flow_recognition.teaching.execution.frame_selector import BadSweepError, FrameSelector, SweepRecording
from flow_recognition.teaching.execution.scheduler import Scheduler, SessionAbortedError
from flow_recognition.teaching.execution.trajectory_executor import MAX_IMAGE_DELAY_S, TrajectoryExecutor
from flow_recognition.teaching.planning.planner import MotionPlanner
from flow_recognition.teaching.planning.session_plan import plan_sweep_groups
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
from flow_recognition.teaching.session.status import PlannedMove, SessionReporter
from flow_recognition.teaching.viewpoints.sweeps import Sweep

MAX_SWEEP_ATTEMPTS = 3


class SweepRecorder:
    """Plans and records sweeps. With `is_stepping`, each trajectory waits for ``~/step``."""

    def __init__(
        self,
        cell: CellState,
        scheduler: Scheduler,
        executor: TrajectoryExecutor,
        planner: MotionPlanner,
        reporter: SessionReporter,
        is_stepping: bool,
    ) -> None:
        self.planner = planner
        self._cell = cell
        self._scheduler = scheduler
        self._executor = executor
        self._reporter = reporter
        self._is_stepping = is_stepping

    async def plan_trajectories(self, *sweep_groups: Collection[str]) -> list[JointSpaceTrajectory]:
        """Return validated trajectories from the measured positions through each group of sweep names in turn."""
        self._reporter.report_state("planning", "planning")
        start_positions = await self._executor.wait_for_rest()
        return await self._scheduler.run_in_thread(
            lambda: plan_sweep_groups(self.planner, start_positions, sweep_groups)
        )

    async def record_sweeps(
        self, trajectories: Sequence[JointSpaceTrajectory], on_sweep: Callable[[Sweep, SweepRecording], Awaitable[None]]
    ) -> None:
        """Execute `trajectories`. A bad sweep is repeated, and the remaining ones are replanned from there."""
        failure_count = 0
        while trajectories:
            next_sweep = next((trajectory.sweep for trajectory in trajectories if trajectory.sweep), None)
            trajectory = trajectories[0]
            trajectories = trajectories[1:]
            try:
                recording = await self._execute_trajectory(trajectory, next_sweep)
            except BadSweepError as error:
                assert trajectory.sweep is not None
                failure_count += 1
                if failure_count == MAX_SWEEP_ATTEMPTS:
                    message = f"the sweep {trajectory.sweep.name} failed {MAX_SWEEP_ATTEMPTS} times: {error}"
                    raise SessionAbortedError(message) from error
                self._reporter.log_warning(f"Repeating the sweep {trajectory.sweep.name}: {error}")
                remaining_names = [later.sweep.name for later in trajectories if later.sweep]
                trajectories = await self.plan_trajectories([trajectory.sweep.name], remaining_names)
            else:
                if trajectory.sweep and recording:
                    failure_count = 0
                    await on_sweep(trajectory.sweep, recording)
                    status = self._reporter.status
                    self._reporter.log_info(
                        f"Recorded the sweep {trajectory.sweep.name} ({status.done_count} of {status.total_count})"
                    )

    async def check_aim(self, recording: SweepRecording) -> None:
        """Abort if the images of `recording` contradict the rig's geometry."""
        alignment_error = await self._scheduler.run_in_thread(lambda: find_alignment_error(*recording))
        if alignment_error:
            raise SessionAbortedError(f"the aim check failed: {alignment_error}")

    async def _execute_trajectory(
        self, trajectory: JointSpaceTrajectory, next_sweep: Sweep | None
    ) -> SweepRecording | None:
        transit_verb = "turn the table for" if trajectory.is_for_turntable else "go to"
        verb = "sweep" if trajectory.sweep else transit_verb
        description = f"{verb} {next_sweep.name if next_sweep else 'rest'}, {trajectory.duration:.1f} s"
        move = PlannedMove(self.planner.geometry, trajectory, self._executor.positions)
        if self._is_stepping:
            self._reporter.on_move(move, True)
            self._reporter.report_state("waiting", f"next: {description}")
            while self._reporter.status.state == "waiting":
                await self._scheduler.wait_for_tick()
        self._reporter.on_move(move, False)
        self._reporter.report_state("moving", description)
        await self._executor.wait_for_start_state()
        self.planner.validate_trajectory(trajectory, self._executor.positions)
        if trajectory.sweep:
            return await self._record_sweep(trajectory)
        await self._executor.execute_trajectory(
            trajectory, self.planner.compute_peak_tool_speed, self._cell.frames.clear
        )
        return None

    async def _record_sweep(self, trajectory: JointSpaceTrajectory) -> SweepRecording:
        cell = self._cell
        selector = FrameSelector(self.planner.arm, trajectory, self._executor.stamp)
        await self._executor.execute_trajectory(
            trajectory, self.planner.compute_peak_tool_speed, lambda: selector.consume_frames(cell.frames, cell.joints)
        )
        arrival_stamp = self._executor.stamp

        def has_all_frames() -> bool:
            self._executor.check_inputs()
            selector.consume_frames(cell.frames, cell.joints)
            return selector.is_complete(arrival_stamp)

        await self._scheduler.wait_until(has_all_frames, MAX_IMAGE_DELAY_S)
        assert cell.rectifier is not None
        return selector.build_recording(cell.rectifier)
