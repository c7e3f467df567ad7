"""Capture a view of the board whenever the arm rests in a new pose."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from flow_recognition.common.array_types import Float64Array
from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.teaching.calibration.board import compute_corner_points
from flow_recognition.teaching.calibration.board_detection import BoardDetection, detect_board
from flow_recognition.teaching.execution.joint_state_buffer import CLOCK_RESET_S, JointStateBuffer
from flow_recognition.teaching.execution.rectification import Rectifier
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.viewpoints.poses import Pose, make_rotation, make_translation

# Rest detection. The pose limits allow for encoders that flicker by one step of 4096.
_MIN_SAMPLE_PERIOD_S = 0.24
_REST_SAMPLE_COUNT = 3
_MAX_REST_TRANSLATION_M = 0.001
_MAX_REST_ROTATION_RAD = np.radians(0.15)
_MAX_REST_IMAGE_MOTION_PX = 0.5

# A pose is new if it differs from every captured one by either of these.
_MIN_NEW_TRANSLATION_M = 0.04
_MIN_NEW_ROTATION_RAD = np.radians(8)

_MAX_PENDING_FRAME_COUNT = 4


@dataclass(frozen=True, eq=False)
class BoardView:
    """The board as seen from one arm pose.

    Attributes:
        link_pose: The mount's link in the base frame.
        board_pose: The board in the optical frame, from this image alone.
        board_points: The detected corners in the board's frame, in metres, shape (n, 3).
        pixels: Their coordinates in the undistorted image, shape (n, 2).
        camera_matrix: Of the undistorted image.
    """

    link_pose: Pose
    board_pose: Pose
    board_points: Float64Array
    pixels: Float64Array
    camera_matrix: Float64Array


class _Sample(NamedTuple):
    link_pose: Pose
    image: NDArray[np.uint8]


class ViewCapturer:
    """Pairs images with the joint positions at their stamps, and selects the views to calibrate with.

    Attributes:
        status: Why the latest image gave no view, if the user can act on it. Otherwise empty.
    """

    def __init__(self, rig: Rig, urdf_text: str | None, board: BoardSettings, rectifier: Rectifier) -> None:
        """Use the URDF in `urdf_text`, or the rig's file if it is None. The rig's mount pose is ignored."""
        self.status = ""
        self._arm = Arm(rig.with_mount_pose(np.eye(4)), urdf_text)
        self._board = board
        self._rectifier = rectifier
        self._joints = JointStateBuffer()
        self._pending_frames = deque[Frame](maxlen=_MAX_PENDING_FRAME_COUNT)
        self._previous_stamp = -np.inf
        self._samples = deque[_Sample](maxlen=_REST_SAMPLE_COUNT)
        self._captured_poses: list[Pose] = []

    def add_joint_state(self, stamp: float, names: Iterable[str], positions: Iterable[float]) -> None:
        """Store one ``joint_states`` message, whose `stamp` is in seconds."""
        self._joints.add_sample(stamp, names, positions)

    def update(self, frame: Frame) -> BoardView | None:
        """Take a published image, whose time is its stamp, and return a new view if there is one.

        Raises:
            InputError: The image size differs from that of ``camera_info``.
        """
        if not -CLOCK_RESET_S < frame.time - self._previous_stamp < _MIN_SAMPLE_PERIOD_S:
            self._previous_stamp = frame.time
            self._pending_frames.append(frame)
        sample = self._take_sample()
        if sample is None:
            return None
        self._samples.append(sample)
        if not self._is_at_rest() or not self._is_new_pose(sample.link_pose):
            self.status = ""
            return None
        images = [self._rectifier.rectify_image(rest_sample.image) for rest_sample in self._samples]
        try:
            view = self._measure_view(images)
        except InputError as error:
            self.status = str(error)
            return None
        self.status = ""
        self._captured_poses.append(view.link_pose)
        return view

    def _take_sample(self) -> _Sample | None:
        """Return the oldest pending image for which the joint positions are known."""
        joint_names = self._arm.joint_names
        missing_names = [name for name in joint_names if name not in self._joints.position_ranges]
        if missing_names:
            self.status = f"no joint state has arrived for {', '.join(missing_names)}; check --joint-topic"
            return None
        for index, frame in enumerate(self._pending_frames):
            positions = self._joints.interpolate_positions(frame.time, joint_names)
            if positions is not None:
                for _ in range(index + 1):
                    self._pending_frames.popleft()
                return _Sample(self._arm.compute_camera_pose_in_base(positions), frame.image)
        if len(self._pending_frames) == _MAX_PENDING_FRAME_COUNT:
            self.status = (
                "the joint states do not cover the stamps of the images; "
                "publish them at 10 Hz or more, on the clock of the camera"
            )
        return None

    def _is_at_rest(self) -> bool:
        if len(self._samples) < _REST_SAMPLE_COUNT:
            return False
        latest_pose = self._samples[-1].link_pose
        return all(
            _is_near(sample.link_pose, latest_pose, _MAX_REST_TRANSLATION_M, _MAX_REST_ROTATION_RAD)
            for sample in self._samples
        )

    def _is_new_pose(self, link_pose: Pose) -> bool:
        return not any(
            _is_near(pose, link_pose, _MIN_NEW_TRANSLATION_M, _MIN_NEW_ROTATION_RAD) for pose in self._captured_poses
        )

    def _measure_view(self, images: list[NDArray[np.uint8]]) -> BoardView:
        """Return the view at the middle sample, so that a stamp error in either direction is harmless."""
        detection = _average_detections([detect_board(image, self._board) for image in images])
        board_points = compute_corner_points(self._board)[detection.corner_ids]
        camera_matrix = self._rectifier.output_intrinsics.camera_matrix
        _, rotation, translation = cv2.solvePnP(
            board_points, detection.pixels, camera_matrix, np.zeros(5), flags=cv2.SOLVEPNP_IPPE
        )
        board_pose = make_translation(translation.ravel()) @ make_rotation(rotation.ravel())
        if not np.isfinite(board_pose).all():
            raise InputError("the visible corners do not determine the board's pose; show more of it")
        link_pose = self._samples[_REST_SAMPLE_COUNT // 2].link_pose
        return BoardView(link_pose, board_pose, board_points, detection.pixels, camera_matrix)


def compute_pose_difference(pose: Pose, other_pose: Pose) -> tuple[float, float]:
    """Return the distance in metres and the angle in radians between two poses."""
    distance = np.linalg.norm(pose[:3, 3] - other_pose[:3, 3])
    angle = Rotation.from_matrix(pose[:3, :3].T @ other_pose[:3, :3]).magnitude()
    return float(distance), float(angle)


def _is_near(pose: Pose, other_pose: Pose, max_distance: float, max_angle: float) -> bool:
    distance, angle = compute_pose_difference(pose, other_pose)
    return distance < max_distance and angle < max_angle


def _average_detections(detections: list[BoardDetection]) -> BoardDetection:
    """Return the mean position of every corner that was detected. Raise `InputError` if the board moves."""
    all_ids = np.concatenate([detection.corner_ids for detection in detections])
    all_pixels = np.concatenate([detection.pixels for detection in detections])
    corner_ids, indices, counts = np.unique(all_ids, return_inverse=True, return_counts=True)
    mean_pixels = np.zeros((len(corner_ids), 2))
    np.add.at(mean_pixels, indices, all_pixels / counts[indices, None])
    deviations_px = np.linalg.norm(all_pixels - mean_pixels[indices], axis=1)
    if np.median(deviations_px) > _MAX_REST_IMAGE_MOTION_PX:
        raise InputError("the board moves in the image while the joints are at rest; let the arm settle")
    return BoardDetection(corner_ids, mean_pixels)
