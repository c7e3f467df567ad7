"""Wall time and peak memory with ten times the frames or ten times the clips."""

from collections.abc import Iterator

from benchmarks.support.harness import (
    TURNTABLE_TRAINING_DIRECTORY,
    CommandResult,
    Row,
    create_work_directory,
    find_data_files,
    run_command,
)
from benchmarks.support.sources import SOURCE_WRITERS, generate_gesture_frames, write_h264_video

IMAGE_SIZE_PX = (160, 120)
TENFOLD_INPUT_TARGET = "11x, constant memory"
_FRAME_COUNTS = (200, 2000)


def run_benchmark() -> Iterator[Row]:
    """Yield the growth in cost for many clips, long bags and a long plotted video."""
    word_clips = find_data_files("words/test/*.mp4")
    turntable_clips = find_data_files("turntable/test/*/*.mp4")
    with create_work_directory() as work_directory:
        object_model_path = work_directory / "objects.npz"
        run_command("train-objects", TURNTABLE_TRAINING_DIRECTORY, "-o", object_model_path)
        # These two commands fill Numba's cache.
        run_command("detect", "builtin", word_clips[0])
        run_command("recognize", object_model_path, turntable_clips[0])

        cases = (("detect", "builtin", word_clips[:3]), ("recognize", object_model_path, turntable_clips[::8]))
        for subcommand, model, clips in cases:
            tenfold_clips = clips * 10
            base_result = run_command(subcommand, model, *clips, "--jobs", 1)
            tenfold_result = run_command(subcommand, model, *tenfold_clips, "--jobs", 1)
            title = f"`{subcommand}`: {len(tenfold_clips)} clips against {len(clips)}"
            yield title, TENFOLD_INPUT_TARGET, format_growth(base_result, tenfold_result)

        for format_index, source_format in enumerate(("ROS 1 bag", "ROS 2 bag, MCAP")):
            results = []
            for frame_count in _FRAME_COUNTS:
                frames = generate_gesture_frames(IMAGE_SIZE_PX, frame_count)
                bag_path = SOURCE_WRITERS[source_format](work_directory / f"{format_index}_{frame_count}", frames)
                results.append(run_command("detect", "builtin", bag_path))
            yield f"`detect`, {source_format}: 2,000 frames against 200", TENFOLD_INPUT_TARGET, format_growth(*results)

        results = []
        for frame_count in _FRAME_COUNTS:
            frames = generate_gesture_frames(IMAGE_SIZE_PX, frame_count)
            video_path = write_h264_video(work_directory / str(frame_count), frames)
            plot_path = video_path.with_suffix(".png")
            results.append(run_command("recognize", object_model_path, video_path, "--plot", plot_path))
        yield "`recognize --plot`: 2,000 frames against 200", TENFOLD_INPUT_TARGET, format_growth(*results)


def format_growth(base: CommandResult, tenfold: CommandResult) -> str:
    """Return the wall time and peak memory of the tenfold input against those of the base input, as text."""
    time_ratio = tenfold.wall_time_s / base.wall_time_s
    return (
        f"{time_ratio:.1f}x ({tenfold.wall_time_s:.1f} s against {base.wall_time_s:.1f} s); "
        f"{tenfold.peak_memory_mb:.0f} MB against {base.peak_memory_mb:.0f} MB"
    )
