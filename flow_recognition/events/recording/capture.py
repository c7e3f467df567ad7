"""Live capture: count down, then write a source to a video until it contains enough repetitions."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

from flow_recognition.events.features.pooling import compute_block_displacements, compute_block_velocities
from flow_recognition.events.recording.motion_energy import MotionEnergy
from flow_recognition.events.recording.segmentation import find_stationary_instances, is_capture_complete
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.video.video_writer import VideoWriter, write_video
from flow_recognition.recording.capture import MAX_RECORDING_DURATION_S, StatusCallback, process_frames, start_capture
from flow_recognition.settings import FlowSettings, RecordingSettings

InstanceCountCallback = Callable[[int], None]

_SEGMENTATION_PERIOD_S = 0.7
_CAPTURE_CRF = 12
"""A higher quality than that of the clips, which are encoded again from this video."""


def capture_video(
    source: Iterable[Frame],
    path: Path,
    settings: RecordingSettings,
    flow_settings: FlowSettings,
    on_status: StatusCallback,
    on_instance_count: InstanceCountCallback | None = None,
) -> None:
    """Write `source` to the video `path`, from the end of the countdown until the last repetition.

    After the countdown, Ctrl-C or a failure of the source stops the capture and keeps the video.
    `on_instance_count` is called from a worker thread when more repetitions have been detected.

    Raises:
        InputError: The source ends during the countdown.
    """
    frames = start_capture(source, settings.countdown, on_status)
    with write_video(path, _CAPTURE_CRF) as video:
        capture = _Capture(video, settings, flow_settings, on_status, on_instance_count)
        process_frames(frames, capture.process_frame, on_status)


class _Capture:
    """Encodes frames, and periodically counts the repetitions in them."""

    def __init__(
        self,
        video: VideoWriter,
        settings: RecordingSettings,
        flow_settings: FlowSettings,
        on_status: StatusCallback,
        on_instance_count: InstanceCountCallback | None,
    ) -> None:
        self._video = video
        self._start_time_s: float | None = None
        self._settings = settings
        self._on_status = on_status
        self._on_instance_count = on_instance_count
        self._estimator = FlowEstimator(flow_settings, silhouettes=False)
        self._motion = MotionEnergy()
        self._last_segmentation_time_s = 0.0
        self._instance_count = 0
        self._is_complete = False

    def process_frame(self, frame: Frame) -> bool:
        """Append `frame` unless the capture is complete, and return whether it is complete."""
        if self._is_complete:
            return True
        if self._start_time_s is None:
            self._start_time_s = frame.time
        time_s = frame.time - self._start_time_s
        if time_s > MAX_RECORDING_DURATION_S:
            self._on_status(f"Stopped at the limit of {MAX_RECORDING_DURATION_S} s.")
            self._is_complete = True
            return True
        self._video.write(frame.bgr_image, time_s)
        field = self._estimator.update(frame)
        velocity = compute_block_velocities(compute_block_displacements(field), field.interval or math.inf)
        self._motion.add_frame(velocity, time_s, field.interval)
        if time_s - self._last_segmentation_time_s >= _SEGMENTATION_PERIOD_S:
            self._update_instance_count(time_s)
        return self._is_complete

    def _update_instance_count(self, time_s: float) -> None:
        """Segment the frames so far, report new instances, and decide whether the capture is complete."""
        instances = find_stationary_instances(self._motion, self._settings)
        if len(instances) > self._instance_count:
            if self._on_instance_count:
                self._on_instance_count(len(instances))
            self._on_status(f"Seen {len(instances)} of {self._settings.repetitions}.")
        self._last_segmentation_time_s = time_s
        self._instance_count = len(instances)
        self._is_complete = is_capture_complete(instances, time_s, self._settings)
