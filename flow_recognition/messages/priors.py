"""Conversion of another detector's `vision_msgs` to a position prior."""

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.position_prior import PriorBoxes
from flow_recognition.frames.frame import MAX_SIDE_PX
from flow_recognition.messages.detections import read_box
from flow_recognition.messages.factory import Message

_MAX_COORDINATE_PX = 2 * MAX_SIDE_PX


def read_prior(message: Message, class_id: str = "") -> PriorBoxes:
    """Return the position prior in a `Detection2DArray`.

    Args:
        message: The output of a detector.
        class_id: If not empty, only the detections whose highest-scoring hypothesis has this class are used.

    Returns:
        The boxes of the detections that have an id, by id and in descending order of score. If none has an id, the
        box of the highest-scoring detection. Without detections, None.

    Raises:
        InputError: The centre or size of a returned box is not a plausible value in pixels.
    """
    detections = [detection for detection in message.detections if class_id in ("", _get_best_class(detection))]
    detections.sort(key=_get_best_score, reverse=True)
    if not detections:
        return None
    boxes_by_id: dict[str, Box] = {}
    for detection in detections:
        if detection.id and detection.id not in boxes_by_id:  # A detector without a tracker may repeat one id.
            boxes_by_id[detection.id] = _read_valid_box(detection)
    return boxes_by_id or _read_valid_box(detections[0])


def _get_best_score(detection: Message) -> float:
    """Return the highest hypothesis score of a `Detection2D`, or 0 if it has no hypotheses."""
    scores: list[float] = [result.hypothesis.score for result in detection.results]
    return max(scores, default=0.0)


def _get_best_class(detection: Message) -> str:
    """Return the class ID of the highest-scoring hypothesis of a `Detection2D`, or "" if it has no hypotheses."""
    best_result = max(detection.results, key=lambda result: result.hypothesis.score, default=None)
    return "" if best_result is None else str(best_result.hypothesis.class_id)


def _read_valid_box(detection: Message) -> Box:
    box = read_box(detection)
    limit_px = _MAX_COORDINATE_PX
    has_valid_centre = abs(box.x) <= limit_px and abs(box.y) <= limit_px
    has_valid_size = 1 <= box.width <= limit_px and 1 <= box.height <= limit_px
    if not (has_valid_centre and has_valid_size):
        raise InputError(
            f"{box} is out of range: the centre must be from -{limit_px} to {limit_px} and the size from 1 to "
            f"{limit_px}; publish boxes in pixels"
        )
    return box
