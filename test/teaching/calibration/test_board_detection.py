import cv2
import numpy as np
import pytest
from aruco_support import requires_aruco

from flow_recognition import InputError
from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.teaching.calibration.board import draw_pattern, list_inner_corners
from flow_recognition.teaching.calibration.board_detection import detect_board

pytestmark = requires_aruco
MARGIN_PX = 20


def render_board(board, is_legacy=False):
    """Return a frontal image of the board, and the true pixels of its inner corners."""
    pattern = draw_pattern(board, is_legacy).repeat(2, axis=0).repeat(2, axis=1)
    image = cv2.GaussianBlur(np.pad(pattern, MARGIN_PX, constant_values=255), (0, 0), 0.8)
    square_size_px = pattern.shape[1] / board.columns
    return image, list_inner_corners(board) * square_size_px + MARGIN_PX - 0.5


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("board", [BoardSettings(), BoardSettings(8, 6, dictionary="5x5"), BoardSettings(5, 6)])
def test_detection_finds_all_corners_without_bias(board, is_legacy):
    image, expected_pixels = render_board(board, is_legacy)
    detection = detect_board(image, board)
    assert detection.pixels == pytest.approx(expected_pixels, abs=0.05)


@pytest.mark.skipif(not hasattr(getattr(cv2, "aruco", None), "CharucoDetector"), reason="needs OpenCV 4.8")
@pytest.mark.parametrize("is_legacy", [False, True])
def test_detection_reads_board_of_opencv(is_legacy):
    opencv_board = cv2.aruco.CharucoBoard((8, 6), 0.04, 0.03, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_100))
    opencv_board.setLegacyPattern(is_legacy)
    image = np.pad(opencv_board.generateImage((448, 336)), MARGIN_PX, constant_values=255)
    board = BoardSettings(8, 6, dictionary="5x5")
    detection = detect_board(image, board)
    assert detection.pixels == pytest.approx(list_inner_corners(board) * 56 + MARGIN_PX - 0.5, abs=0.1)


def test_detection_of_cropped_board_keeps_corner_ids():
    image, expected_pixels = render_board(BoardSettings())
    detection = detect_board(image[:, :205].copy(), BoardSettings())
    assert 8 <= len(detection.corner_ids) < len(expected_pixels)
    assert detection.pixels == pytest.approx(expected_pixels[detection.corner_ids], abs=0.05)


@pytest.mark.parametrize(
    ("board", "expected_message"),
    [
        (BoardSettings(5, 7), "--columns and --rows"),
        (BoardSettings(8, 5), "--columns and --rows"),
        (BoardSettings(dictionary="6x6"), "--dictionary"),
    ],
)
def test_detection_rejects_other_board(board, expected_message):
    image, _ = render_board(BoardSettings())
    with pytest.raises(InputError, match=expected_message):
        detect_board(image, board)
