"""A ChArUco board on the demo rig's table, as a wrist camera with distortion, blur and noise sees it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Intrinsics
from flow_recognition.settings import SimRigSettings
from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.teaching.calibration.board import draw_pattern
from flow_recognition.teaching.calibration.capture import BoardView, ViewCapturer
from flow_recognition.teaching.execution.rectification import Rectifier
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.kinematics import BatchKinematics
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH, read_rig
from flow_recognition.teaching.viewpoints.poses import Pose, compute_look_at_pose, make_rotation, make_translation

Positions = dict[str, float]

FRAME_PERIOD_S = 0.25
FRAMES_PER_POSE = 4

# The true mount differs from the rig file's by these standard deviations.
_MOUNT_OFFSET_M = 0.01
_MOUNT_ROTATION_RAD = 0.05

# The camera.
_DISTORTION = (-0.2, 0.08, 0.001, -0.001, 0.0)
_SUPERSAMPLING = 3
_BLUR_SIGMA_PX = 0.7
_NOISE_SIGMA = 3.0
_BLACK_LEVEL = 30
_WHITE_LEVEL = 215
_PATTERN_UPSCALING = 8

# The poses to which a user jogs.
_MAX_TILT_RAD = np.radians(35)
_MAX_ROLL_RAD = np.radians(45)
_DISTANCE_RANGE_M = (0.28, 0.45)
_AIM_ERROR_M = 0.015
_CANDIDATES_PER_POSE = 6


class BoardScene:
    """The demo arm with a perturbed mount, and the camera of ``sim_rig_node`` with a distorting lens.

    Attributes:
        rig: The demo rig, with the nominal mount.
        mount_pose: The true mount.
        board_pose: The board in the base frame.
        calibration: The camera's ``camera_info``.
    """

    def __init__(self, seed: int, size: tuple[int, int] = (320, 240)) -> None:
        self._rng = np.random.default_rng(seed)
        self._board = BoardSettings()
        self.rig = read_rig(DEMO_RIG_PATH)
        assert self.rig.mount.pose is not None
        offset = make_translation(self._rng.normal(0, _MOUNT_OFFSET_M, 3))
        self.mount_pose = self.rig.mount.pose @ offset @ make_rotation(self._rng.normal(0, _MOUNT_ROTATION_RAD, 3))
        self._arm = Arm(self.rig.with_mount_pose(self.mount_pose))
        self.board_pose = compute_look_at_pose([*self.rig.object_centre[:2], 0], [0, 0, 1], 0)
        camera_matrix = Intrinsics.from_fov(SimRigSettings().fov, *size).camera_matrix
        self.calibration = CameraCalibration(*size, "plumb_bob", _DISTORTION, tuple(camera_matrix.ravel()))
        self._rays = _compute_subpixel_rays(self.calibration)
        pattern = draw_pattern(self._board)
        self._pattern = pattern.repeat(_PATTERN_UPSCALING, axis=0).repeat(_PATTERN_UPSCALING, axis=1)

    def sample_positions(self, count: int) -> list[Positions]:
        """Return joint positions that aim the camera at the board from random directions and distances."""
        targets = np.array([self._sample_camera_pose() for _ in range(_CANDIDATES_PER_POSE * count)])
        seeds = np.tile(self._arm.limits.to_vector(self.rig.home_positions), (len(targets), 1))
        configurations, has_converged = BatchKinematics(self._arm).solve_ik(targets, seeds)
        return [dict(zip(self._arm.joint_names, row, strict=True)) for row in configurations[has_converged][:count]]

    def render_frames(
        self, poses: Sequence[Positions], joint_error_deg: float = 0.0, start_time: float = 1.0
    ) -> Iterator[tuple[Frame, Positions]]:
        """Yield the frames and the reported joint positions of an arm that rests in every one of `poses`.

        Args:
            poses: The reported joint positions.
            joint_error_deg: The standard deviation of every joint's true position from its reported one.
            start_time: The stamp of the first frame, in seconds.
        """
        for pose_index, positions in enumerate(poses):
            errors = self._rng.normal(0, np.radians(joint_error_deg), len(positions))
            true_positions = {name: positions[name] + error for name, error in zip(positions, errors, strict=True)}
            clean_image = self._render_clean_image(self._arm.compute_camera_pose_in_base(true_positions))
            for frame_index in range(FRAMES_PER_POSE):
                noise = _NOISE_SIGMA * self._rng.standard_normal(clean_image.shape, np.float32)
                image = np.rint(clean_image + noise).clip(0, 255).astype(np.uint8)
                stamp = start_time + FRAME_PERIOD_S * (FRAMES_PER_POSE * pose_index + frame_index)
                yield Frame(image, stamp), positions

    def capture_views(self, poses: Sequence[Positions], joint_error_deg: float = 0.0) -> list[BoardView]:
        """Return the views that a `ViewCapturer` takes from `render_frames`."""
        capturer = ViewCapturer(self.rig, None, self._board, Rectifier.from_calibration(self.calibration))
        views = []
        for frame, positions in self.render_frames(poses, joint_error_deg):
            capturer.add_joint_state(frame.time, positions.keys(), positions.values())
            view = capturer.update(frame)
            if view:
                views.append(view)
        return views

    def _sample_camera_pose(self) -> Pose:
        tilt = _MAX_TILT_RAD * np.sqrt(self._rng.uniform())
        azimuth = self._rng.uniform(-np.pi, np.pi)
        aim = make_translation([*self._rng.normal(0, _AIM_ERROR_M, 2), 0])
        tilt_rotation = make_rotation([tilt * np.cos(azimuth), tilt * np.sin(azimuth), 0])
        roll_rotation = make_rotation([0, 0, self._rng.uniform(-_MAX_ROLL_RAD, _MAX_ROLL_RAD)])
        retreat = make_translation([0, 0, -self._rng.uniform(*_DISTANCE_RANGE_M)])
        return self.board_pose @ aim @ tilt_rotation @ roll_rotation @ retreat

    def _render_clean_image(self, camera_pose: Pose) -> NDArray[np.float32]:
        """Intersect the ray of every subpixel with the board's plane, which is white outside the pattern."""
        board_in_camera = np.linalg.inv(camera_pose) @ self.board_pose
        height_px, width_px = self._pattern.shape
        pixel_size_m = self._board.columns * self._board.square_size / 1000 / width_px
        pattern_to_board = np.diag([pixel_size_m, pixel_size_m, 1])
        pattern_to_board[:2, 2] = -pixel_size_m * np.array([width_px - 1, height_px - 1]) / 2
        ray_to_pattern = np.linalg.inv(board_in_camera[:3, [0, 1, 3]] @ pattern_to_board)
        pattern_pixels = cv2.perspectiveTransform(self._rays, ray_to_pattern)
        subpixels = cv2.remap(self._pattern, pattern_pixels, None, cv2.INTER_LINEAR, borderValue=(255,))
        reflectance = cv2.resize(subpixels / np.float32(255), self.calibration.image_size, interpolation=cv2.INTER_AREA)
        blurred = cv2.GaussianBlur(reflectance, (0, 0), _BLUR_SIGMA_PX)
        return np.asarray(_BLACK_LEVEL + (_WHITE_LEVEL - _BLACK_LEVEL) * blurred, np.float32)


def _compute_subpixel_rays(calibration: CameraCalibration) -> NDArray[np.float32]:
    """Return the normalized image coordinates of every subpixel, shape (rows, columns, 2)."""
    width, height = calibration.image_size
    rows, columns = np.indices((_SUPERSAMPLING * height, _SUPERSAMPLING * width), np.float32)
    pixels = (np.dstack([columns, rows]) + np.float32(0.5)) / np.float32(_SUPERSAMPLING) - np.float32(0.5)
    rays = cv2.undistortPoints(pixels.reshape(-1, 1, 2), calibration.camera_matrix, np.array(calibration.d))
    return np.asarray(rays, np.float32).reshape(pixels.shape)
