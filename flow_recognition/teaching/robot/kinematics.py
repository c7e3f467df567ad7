"""Batched forward and inverse kinematics of the camera."""

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.robot.arm import Arm, compute_joint_twist

_CHARACTERISTIC_LENGTH_M = 0.3
"""Scales rotations to lengths in pose errors and Jacobians."""
_RANGE_MARGIN = 0.02
"""Left at either end of a joint's range for tracking errors: radians or metres, or a fraction of a range under 1."""
_MAX_STEP_RAD = 0.6

# Damped least squares.
_IK_TOLERANCE_M = 1e-6
_IK_ITERATION_COUNT = 40
_DAMPING_GAIN = 0.05
"""The damping is this times the squared pose error, so it vanishes at the solution."""
_MIN_DAMPING = 1e-9
_CENTERING_GAIN_PER_M = 10
_MAX_CENTERING_GAIN = 0.3

# Newton's method near a known solution.
_LOCAL_IK_TOLERANCE_M = 10 * _IK_TOLERANCE_M
_LOCAL_IK_ITERATION_COUNT = 6
_LOCAL_IK_REGULARIZATION = 1e-12


class BatchKinematics:
    """The arm's Pinocchio model, evaluated over arrays: Pinocchio takes one pose per call, and a plan needs 100,000.

    Configurations have shape (n, joints), and poses have shape (n, 4, 4) in the base frame.

    Attributes:
        lower_bounds: The lowest joint positions that a plan may use.
        upper_bounds: The highest joint positions that a plan may use.
    """

    def __init__(self, arm: Arm) -> None:
        limits = arm.limits
        margins = _RANGE_MARGIN * np.minimum(limits.upper - limits.lower, 1)
        self.lower_bounds = limits.lower + margins
        self.upper_bounds = limits.upper - margins
        self._range_centres = (self.lower_bounds + self.upper_bounds) / 2
        self._mount_pose = arm.mount_pose
        self._is_prismatic = np.array([joint.is_prismatic for joint in limits.joints])
        twists = np.array([compute_joint_twist(arm.model, joint_id) for joint_id in range(1, arm.model.njoints)])
        self._axes = twists[:, :3] + twists[:, 3:]
        self._rodrigues_terms = []
        for twist, placement in zip(twists, list(arm.model.jointPlacements)[1:], strict=True):
            twist_matrix = np.zeros((4, 4))
            twist_matrix[:3] = np.column_stack([np.cross(np.eye(3), twist[3:]), twist[:3]])
            terms = placement.homogeneous @ [np.eye(4), twist_matrix, twist_matrix @ twist_matrix]
            self._rodrigues_terms.append(terms.reshape(3, 16))

    def compute_joint_poses(self, configurations: Float64Array) -> Float64Array:
        """Return the frame of every joint, shape (joints, n, 4, 4)."""
        # Rodrigues' formula. A prismatic joint's twist matrix squares to zero, so only its linear weight differs.
        linear_weights = np.where(self._is_prismatic, configurations, np.sin(configurations))
        weights = np.stack([np.ones_like(configurations), linear_weights, 1 - np.cos(configurations)], -1)
        poses = np.empty((len(self._rodrigues_terms), len(configurations), 4, 4))
        for index, terms in enumerate(self._rodrigues_terms):
            relative_poses = (weights[:, index] @ terms).reshape(-1, 4, 4)
            poses[index] = poses[index - 1] @ relative_poses if index else relative_poses
        return poses

    def compute_poses_and_jacobians(self, configurations: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return the camera poses and their Jacobians, shape (n, 6, joints), with angular rows scaled to lengths."""
        joint_poses = self.compute_joint_poses(configurations)
        camera_poses = joint_poses[-1] @ self._mount_pose
        axes = np.einsum("jbik,jk->jbi", joint_poses[..., :3, :3], self._axes)
        is_prismatic = self._is_prismatic[:, None, None]
        linear_rows = np.where(is_prismatic, axes, np.cross(axes, camera_poses[:, :3, 3] - joint_poses[..., :3, 3]))
        angular_rows = _CHARACTERISTIC_LENGTH_M * axes * ~is_prismatic
        return camera_poses, np.concatenate([linear_rows, angular_rows], -1).transpose(1, 2, 0)

    def solve_ik(self, target_poses: Float64Array, seeds: Float64Array) -> tuple[Float64Array, NDArray[np.bool_]]:
        """Solve for every target from its seed by damped least squares, within the bounds.

        Returns:
            The configurations, and a mask of those that converged.
        """
        configurations = seeds.copy()
        has_converged = np.zeros(len(seeds), bool)
        active_indices = np.arange(len(seeds))
        for _ in range(_IK_ITERATION_COUNT):
            poses, jacobians = self.compute_poses_and_jacobians(configurations[active_indices])
            errors = _compute_pose_errors(poses, target_poses[active_indices])
            is_solved = np.linalg.norm(errors, axis=1) < _IK_TOLERANCE_M
            has_converged[active_indices] = is_solved
            active_indices = active_indices[~is_solved]
            if not len(active_indices):
                break
            unsolved = configurations[active_indices]
            steps = self._compute_damped_steps(unsolved, jacobians[~is_solved], errors[~is_solved])
            configurations[active_indices] = self._clamp_to_bounds(unsolved + steps)
        return configurations, has_converged

    def solve_ik_local(self, target_poses: Float64Array, start: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Solve for targets near the pose of the configuration `start`, on its branch, by Newton's method.

        All solutions lie in the row space of the Jacobian at `start`, so they vary smoothly with the target even for a
        redundant arm. The Jacobian's determinant in that space changes sign where the branch changes.

        Returns:
            The configurations, and the minimum singular value of each one's Jacobian, or 0 for an unsolved target.
        """
        configurations = np.tile(start, (len(target_poses), 1))
        _, start_jacobians = self.compute_poses_and_jacobians(start[None])
        basis = start_jacobians[0].T
        for _ in range(_LOCAL_IK_ITERATION_COUNT):
            poses, jacobians = self.compute_poses_and_jacobians(configurations)
            errors = _compute_pose_errors(poses, target_poses)
            coefficients = np.linalg.solve(jacobians @ basis + _LOCAL_IK_REGULARIZATION * np.eye(6), errors[..., None])
            configurations += np.clip(coefficients[..., 0] @ basis.T, -_MAX_STEP_RAD, _MAX_STEP_RAD)
        poses, jacobians = self.compute_poses_and_jacobians(configurations)
        is_solved = np.linalg.norm(_compute_pose_errors(poses, target_poses), axis=1) < _LOCAL_IK_TOLERANCE_M
        is_same_branch = np.linalg.det(jacobians @ basis) > 0
        return configurations, compute_min_singular_values(jacobians) * (is_solved & is_same_branch)

    def _compute_damped_steps(
        self, configurations: Float64Array, jacobians: Float64Array, errors: Float64Array
    ) -> Float64Array:
        error_norms = np.linalg.norm(errors, axis=1)
        transposed_jacobians = jacobians.transpose(0, 2, 1)
        # A redundant arm uses its null space to move away from the joint limits.
        is_redundant = len(self._range_centres) > 6
        centering_gains = np.minimum(_CENTERING_GAIN_PER_M * error_norms, _MAX_CENTERING_GAIN)
        centering_steps = centering_gains[:, None] * (self._range_centres - configurations) * is_redundant
        damping = _DAMPING_GAIN * error_norms**2 + _MIN_DAMPING
        normal_matrices = jacobians @ transposed_jacobians + damping[:, None, None] * np.eye(6)
        residuals = errors[..., None] - jacobians @ centering_steps[..., None]
        steps = centering_steps + (transposed_jacobians @ np.linalg.solve(normal_matrices, residuals))[..., 0]
        return np.asarray(steps / np.maximum(1, np.abs(steps).max(1, keepdims=True) / _MAX_STEP_RAD))

    def _clamp_to_bounds(self, configurations: Float64Array) -> Float64Array:
        wrapped = np.where(self._is_prismatic, configurations, wrap_angles(configurations, self._range_centres))
        return np.clip(wrapped, self.lower_bounds, self.upper_bounds)


def wrap_angles(angles: Float64Array, centre: Float64Array | float) -> Float64Array:
    """Return the equivalent angles within pi of `centre`."""
    return centre + (angles - centre + np.pi) % (2 * np.pi) - np.pi


def compute_min_singular_values(jacobians: Float64Array) -> Float64Array:
    """Return the smallest singular value of every Jacobian, in metres per radian. It is 0 at a singularity."""
    eigenvalues = np.linalg.eigvalsh(jacobians @ jacobians.transpose(0, 2, 1))
    return np.asarray(np.sqrt(np.abs(eigenvalues[:, 0])))


def _compute_pose_errors(poses: Float64Array, target_poses: Float64Array) -> Float64Array:
    """Return the translation and the scaled rotation vector from every pose to its target, shape (n, 6)."""
    rotations = target_poses[:, :3, :3] @ poses[:, :3, :3].transpose(0, 2, 1)
    # The skew-symmetric part is the rotation axis times twice the sine of the angle.
    skew_vectors = rotations[:, [2, 0, 1], [1, 2, 0]] - rotations[:, [1, 2, 0], [2, 0, 1]]
    skew_norms = np.linalg.norm(skew_vectors, axis=1) + 1e-300
    angles = np.arctan2(skew_norms, np.trace(rotations, axis1=1, axis2=2) - 1)
    rotation_errors = _CHARACTERISTIC_LENGTH_M * skew_vectors * (angles / skew_norms)[:, None]
    return np.hstack([target_poses[:, :3, 3] - poses[:, :3, 3], rotation_errors])
