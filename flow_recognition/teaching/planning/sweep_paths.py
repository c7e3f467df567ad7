"""Convert the sweeps of a view into collision-free polynomial paths in joint space."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.robot.collision_checker import CollisionChecker
from flow_recognition.teaching.robot.kinematics import BatchKinematics
from flow_recognition.teaching.viewpoints.poses import Pose, compute_look_at_pose
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_HALF_ANGLE_RAD, SWEEP_KINDS, Sweep

RAMP_FRACTION = 0.25
"""The length of a sweep's acceleration ramp, and of its deceleration ramp, as a fraction of `SWEEP_HALF_ANGLE_RAD`."""
MIN_SINGULAR_VALUE = 0.025
"""A Jacobian with a smaller singular value, in metres per radian, counts as near a singularity."""
REASON_SINGULARITY = "near a singularity"
_REASON_JOINT_LIMIT = "at the end of a joint's range"

_MIDPOINT_OFFSETS = {"up": (0, 0.5, 1, 1 + RAMP_FRACTION), "across": (0, 1, -1)}
"""By direction, the offsets to try between the view and a sweep's midpoint, in units of `SWEEP_HALF_ANGLE_RAD`.

At the largest offset, the sweep ends at the view.
"""
_CHEBYSHEV_NODES = np.cos(np.linspace(0, np.pi, 11))
_POLYNOMIAL_DEGREE = 8
_LEAST_SQUARES_FIT = np.linalg.pinv(polynomial.polyvander(_CHEBYSHEV_NODES, _POLYNOMIAL_DEGREE))
_MAX_FIT_ERROR_RAD = 1e-4
_DENSE_PARAMETERS = np.linspace(-1, 1, 65)


class InfeasibleViewError(Exception):
    """A configuration cannot be used for a view. The message is the reason that `plan` reports."""


@dataclass(frozen=True, eq=False)
class SweepJointPath:
    """A sweep in joint space.

    Attributes:
        sweep: Its speed makes time equal to the path parameter, which runs from -1 to 1 and includes both ramps.
        coefficients: Of the joints' polynomials in the path parameter, lowest degree first, shape (degree + 1, joints).
    """

    sweep: Sweep
    coefficients: Float64Array

    def compute_configuration(self, parameter: float) -> Float64Array:
        """Return the joint positions at a path parameter in [-1, 1]."""
        return np.asarray(parameter ** np.arange(len(self.coefficients)) @ self.coefficients)


class SweepPathPlanner:
    """Plans the joint paths of a view's sweeps from one inverse kinematics solution."""

    def __init__(self, kinematics: BatchKinematics, collision_checker: CollisionChecker) -> None:
        self._kinematics = kinematics
        self._collision_checker = collision_checker

    def plan_view_paths(
        self, view_index: int, direction: Float64Array, distance: float, object_pose: Pose, configuration: Float64Array
    ) -> list[SweepJointPath]:
        """Return one path of every sweep kind.

        Args:
            view_index: Index on the viewsphere.
            direction: Unit vector from the object to the camera, in the object's frame.
            distance: From the object's centre to the camera, in metres.
            object_pose: The object's frame in the base frame.
            configuration: Joint positions that put the camera at the view.

        Raises:
            InfeasibleViewError: Every midpoint offset fails for one direction. It has the reason for offset 0.
        """
        speed = float((1 + RAMP_FRACTION) * SWEEP_HALF_ANGLE_RAD * distance)
        view_pose = compute_look_at_pose(np.zeros(3), direction, distance)
        paths: list[SweepJointPath] = []
        for direction_name, offsets in _MIDPOINT_OFFSETS.items():
            centred_arc = Sweep(view_index, f"arc_{direction_name}", view_pose, distance, speed)
            kinds = [kind for kind in SWEEP_KINDS if kind.endswith(direction_name)]
            reasons = []
            for offset in offsets:
                optical_axis = centred_arc.compute_pose(offset / (1 + RAMP_FRACTION))[:3, 2]
                midpoint_pose = compute_look_at_pose(np.zeros(3), -optical_axis, distance)
                sweeps = [Sweep(view_index, kind, midpoint_pose, distance, speed) for kind in kinds]
                try:
                    paths += self._fit_paths(sweeps, object_pose, configuration)
                    break
                except InfeasibleViewError as error:
                    reasons.append(str(error))
            else:
                raise InfeasibleViewError(reasons[0])
        return paths

    def _fit_paths(self, sweeps: list[Sweep], object_pose: Pose, start: Float64Array) -> list[SweepJointPath]:
        """Fit a polynomial to every sweep's inverse kinematics solutions at the Chebyshev nodes, and validate it."""
        camera_poses = [sweep.compute_pose(node) for sweep in sweeps for node in _CHEBYSHEV_NODES]
        solutions, singular_values = self._kinematics.solve_ik_local(object_pose @ camera_poses, start)
        if not singular_values.min() >= MIN_SINGULAR_VALUE:
            raise InfeasibleViewError(REASON_SINGULARITY)
        paths = []
        for sweep, node_configurations in zip(sweeps, np.split(solutions, len(sweeps)), strict=True):
            path = SweepJointPath(sweep, _LEAST_SQUARES_FIT @ node_configurations)
            fit_errors = polynomial.polyval(_CHEBYSHEV_NODES, path.coefficients).T - node_configurations
            if np.abs(fit_errors).max() > _MAX_FIT_ERROR_RAD:
                raise InfeasibleViewError(REASON_SINGULARITY)
            self._validate_joint_ranges(path)
            self._validate_clearance(path)
            paths.append(path)
        return paths

    def _validate_joint_ranges(self, path: SweepJointPath) -> None:
        positions = polynomial.polyval(_DENSE_PARAMETERS, path.coefficients).T
        if np.any(positions < self._kinematics.lower_bounds) or np.any(positions > self._kinematics.upper_bounds):
            raise InfeasibleViewError(_REASON_JOINT_LIMIT)

    def _validate_clearance(self, path: SweepJointPath) -> None:
        checker = self._collision_checker
        margins = checker.planning_margins
        max_speeds = np.abs(polynomial.polyval(_DENSE_PARAMETERS, polynomial.polyder(path.coefficients))).max(1)
        # The ends come first: most violations are there, and conservative advancement approaches them slowly.
        violation = (
            checker.find_violation(path.compute_configuration(-1), margins)
            or checker.find_violation(path.compute_configuration(1), margins)
            or checker.find_path_violation(lambda time: path.compute_configuration(time - 1), 2, max_speeds, margins)
        )
        if violation:
            raise InfeasibleViewError(violation.reason)
