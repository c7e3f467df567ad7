"""Wall time and peak memory of ``detect`` on 30 minutes of video, against 3 minutes."""

from collections.abc import Iterator

from benchmarks.speed.input_size import IMAGE_SIZE_PX, TENFOLD_INPUT_TARGET, format_growth
from benchmarks.support.harness import Row, create_work_directory, run_command
from benchmarks.support.perturbations import halve_frame_rate
from benchmarks.support.sources import FRAME_RATE_HZ, generate_gesture_frames, write_h264_video

_DURATIONS_S = (3 * 60, 30 * 60)


def run_benchmark() -> Iterator[Row]:
    """Yield the growth in cost from the short video to the long one."""
    with create_work_directory() as work_directory:
        results = []
        for duration_s in _DURATIONS_S:
            frames = generate_gesture_frames(IMAGE_SIZE_PX, duration_s * FRAME_RATE_HZ)
            video_path = write_h264_video(work_directory / str(duration_s), halve_frame_rate(frames))
            results.append(run_command("detect", "builtin", video_path))
        yield "`detect`, 160x120 at 15 Hz: 30 minutes against 3", TENFOLD_INPUT_TARGET, format_growth(*results)
