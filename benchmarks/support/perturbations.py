"""Perturbed copies of clips for robustness tests, and negative clips, which contain no event."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice, pairwise, zip_longest
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.support.harness import DATA_DIRECTORY, Record, Row, detect_events
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.sim.people.demo_clips import write_clip

Perturbation = Callable[[Iterable[Frame]], Iterator[Frame]]

_MAX_PAN_SPEED_PX_PER_FRAME = 3
_PAN_AMPLITUDE_WIDTH_FRACTION = 1 / 8
_JITTER_CORRELATION = 0.7
"""Between consecutive frames."""
_JITTER_SHIFT_STD_PX = 0.8
_JITTER_ROLL_STD_DEG = 0.12

_SENSOR_NOISE_STD_GREY = 1.5

_PAUSE_DURATION_S = 3.0
_APEX_PROGRESS_RANGE = 0.35, 0.65
"""The apex is searched between these fractions of a clip's total motion."""
_APEX_SMOOTHING_FRAMES = 5
_MOTION_THRESHOLD_GREY = 12
_TREMOR_FREQUENCY_HZ = 7.0
_TREMOR_AMPLITUDE_HEIGHTS = 0.002
_TREMOR_MASK_STD_HEIGHTS = 0.015
_TREMOR_MASK_FRAMES = 8
"""The parts that moved within this many frames before the apex tremble."""

_NEGATIVE_FRAME_COUNT = 200
_NEGATIVE_FRAME_RATE_HZ = 25
_FLICKER_RAD_PER_FRAME = 1.3
_FRAMES_PER_SHOT = 20


def write_labelled_clip(path: Path, frames: Iterable[Frame]) -> None:
    """Write `frames` to `path`, and create its directory, whose name gives the scorer the true label."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_clip(path, frames)


def halve_resolution(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield the frames at half their width and height."""
    for frame in frames:
        image = cv2.resize(frame.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        yield Frame(np.asarray(image, np.uint8), frame.time)


def double_distance(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield the frames at half scale, padded to their original size."""
    for frame in halve_resolution(frames):
        width, height = frame.size
        padding = ((height // 2, height // 2), (width // 2, width // 2))
        yield Frame(np.pad(frame.image, padding, "edge"), frame.time)


def halve_frame_rate(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield every second frame."""
    return islice(frames, 0, None, 2)


def mirror_frames(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield the frames flipped horizontally."""
    for frame in frames:
        yield Frame(frame.image[:, ::-1].copy(), frame.time)


def add_camera_shake(frames: Iterable[Frame], seed: int = 0) -> Iterator[Frame]:
    """Yield the frames as from a hand-held camera: a sinusoidal pan, with jitter of position and roll.

    The jitter is seeded by `seed` and by the first image, so it differs between clips.
    """
    rng = None
    jitter = np.zeros(3)
    jitter_std = (_JITTER_SHIFT_STD_PX, _JITTER_SHIFT_STD_PX, _JITTER_ROLL_STD_DEG)
    for frame_index, frame in enumerate(frames):
        if rng is None:
            rng = np.random.default_rng(int(frame.image.sum()) + seed)
        jitter = _JITTER_CORRELATION * jitter + rng.normal(0, jitter_std)
        dx, dy, roll_deg = jitter
        width, height = frame.size
        pan_amplitude_px = width * _PAN_AMPLITUDE_WIDTH_FRACTION
        pan_px = pan_amplitude_px * np.sin(frame_index * _MAX_PAN_SPEED_PX_PER_FRAME / pan_amplitude_px)
        transform = cv2.getRotationMatrix2D((width / 2, height / 2), roll_deg, 1)
        transform[:, 2] += np.array([dx + pan_px, dy])
        image = cv2.warpAffine(frame.bgr_image, transform, frame.size, borderMode=cv2.BORDER_REFLECT)
        yield Frame(np.asarray(image, np.uint8), frame.time)


def insert_pause(
    frames: Iterable[Frame], duration_s: float = _PAUSE_DURATION_S, has_tremor: bool = False
) -> Iterator[Frame]:
    """Yield the frames with a pause of `duration_s` at the apex of the gesture.

    The pause repeats one image exactly or, with `has_tremor`, adds sensor noise and a tremor of the moving parts.
    """
    clip = list(frames)
    apex_index = find_apex_index(clip)
    apex = clip[apex_index]
    interval_s = (clip[-1].time - clip[0].time) / (len(clip) - 1)
    pause_frame_count = round(duration_s / interval_s)
    earlier_image = clip[max(apex_index - _TREMOR_MASK_FRAMES, 0)].image
    tremor_images = _generate_tremor(apex.image, earlier_image, interval_s)

    yield from clip[: apex_index + 1]
    for pause_index in range(1, pause_frame_count + 1):
        yield Frame(next(tremor_images) if has_tremor else apex.image, apex.time + pause_index * interval_s)
    for frame in clip[apex_index + 1 :]:
        yield Frame(frame.image, frame.time + pause_frame_count * interval_s)


def find_apex_index(clip: Sequence[Frame]) -> int:
    """Return the index of the frame with the least motion near the middle of the gesture in `clip`."""
    changed_counts = [
        np.count_nonzero(cv2.absdiff(previous.image, current.image) > _MOTION_THRESHOLD_GREY)
        for previous, current in pairwise(clip)
    ]
    progress = np.cumsum(changed_counts) / sum(changed_counts)
    start, stop = np.searchsorted(progress, _APEX_PROGRESS_RANGE)
    smoothed_counts = np.convolve(changed_counts, np.ones(_APEX_SMOOTHING_FRAMES), "same")
    return int(start + smoothed_counts[start : stop + 1].argmin())


def _generate_tremor(
    image: NDArray[np.uint8], earlier_image: NDArray[np.uint8], interval_s: float
) -> Iterator[NDArray[np.uint8]]:
    """Yield noisy copies of `image` in which the parts that differ from `earlier_image` oscillate."""
    rng = np.random.default_rng(0)
    height, width = image.shape
    is_moving = cv2.absdiff(image, earlier_image) > _MOTION_THRESHOLD_GREY
    blurred_mask = cv2.GaussianBlur(is_moving.astype(np.float32), (0, 0), _TREMOR_MASK_STD_HEIGHTS * height)
    amplitudes_px = np.minimum(2 * blurred_mask, 1) * _TREMOR_AMPLITUDE_HEIGHTS * height
    rows, columns = np.indices((height, width), np.float32)
    for frame_index in count(1):
        offsets_px = amplitudes_px * math.sin(2 * math.pi * _TREMOR_FREQUENCY_HZ * frame_index * interval_s)
        warped = cv2.remap(image, columns + offsets_px, rows + offsets_px, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        noise = _SENSOR_NOISE_STD_GREY * rng.standard_normal(image.shape, np.float32)
        yield np.rint(warped + noise).clip(0, 255).astype(np.uint8)


def generate_noisy_images(image: NDArray[np.uint8], image_count: int) -> list[NDArray[np.uint8]]:
    """Return `image_count` copies of `image` with independent Gaussian sensor noise."""
    noise = np.random.default_rng(0).normal(0, _SENSOR_NOISE_STD_GREY, (image_count, *image.shape))
    return list(np.rint(image + noise).clip(0, 255).astype(np.uint8))


def join_side_by_side(left_frames: Iterable[Frame], right_frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield two clips joined horizontally, at the left clip's frame rate. The shorter clip repeats its last frame."""
    times: list[float] = []
    for left_frame, right_frame in zip_longest(left_frames, right_frames):
        if left_frame is None:
            times.append(2 * times[-1] - times[-2])
        else:
            times.append(left_frame.time)
            left_image = left_frame.bgr_image
        if right_frame is not None:
            right_image = right_frame.bgr_image
        yield Frame(np.hstack([left_image, right_image]), times[-1])


def detect_perturbed(model_path: Path, clips: list[Path], perturb: Perturbation, work_directory: Path) -> list[Record]:
    """Return the events in perturbed copies of `clips`, with the original clips as their sources."""
    original_by_copy = {work_directory / f"{clip.stem}.mp4": clip for clip in clips}
    for copy_path, clip in original_by_copy.items():
        write_clip(copy_path, perturb(open_source(clip)))
    events = detect_events(model_path, original_by_copy)
    for event in events:
        event["source"] = str(original_by_copy[Path(event["source"])])
    return events


def detect_side_by_side(model_path: Path, clips: list[Path], work_directory: Path) -> list[Record]:
    """Return the events in `clips` joined in pairs, with the sources and coordinates of the original clips.

    An unpaired last clip is joined with the first clip, whose events are discarded there.
    """
    pair_count = (len(clips) + 1) // 2
    pair_by_path: dict[Path, tuple[Path, Path | None]] = {}
    for pair_index, (left_clip, right_clip) in enumerate(zip_longest(clips[:pair_count], clips[pair_count:])):
        joined_path = work_directory / f"pair{pair_index}.mp4"
        pair_by_path[joined_path] = (left_clip, right_clip)
        write_clip(joined_path, join_side_by_side(open_source(left_clip), open_source(right_clip or clips[0])))

    clip_width_px, _ = _read_first_frame(clips[0]).size
    events = []
    for event in detect_events(model_path, pair_by_path):
        left_clip, right_clip = pair_by_path[Path(event["source"])]
        clip = right_clip if event["x"] >= clip_width_px else left_clip
        if clip is not None:
            events.append(event | {"source": str(clip), "x": event["x"] % clip_width_px})
    return events


def write_negative_clips(background_clip: Path, output_directory: Path) -> list[Path]:
    """Write four clips of the first image of `background_clip`: sensor noise, flicker, camera shake and cuts.

    Returns:
        The path of a recording of a tree in the wind, then the paths of the four clips.
    """
    image = _read_first_frame(background_clip).image
    rng = np.random.default_rng(0)
    shots = (image, image[:, ::-1].copy(), image[::-1].copy())
    cut_images = (shots[index // _FRAMES_PER_SHOT % len(shots)] for index in range(_NEGATIVE_FRAME_COUNT))
    frames_by_name = {
        "noise.mp4": _stamp_images(_generate_flicker(image, rng, relative_amplitude=0.0, noise_std_grey=6.0)),
        "flicker.mp4": _stamp_images(_generate_flicker(image, rng, relative_amplitude=0.25, noise_std_grey=2.0)),
        "pan.mp4": add_camera_shake(_stamp_images([image] * _NEGATIVE_FRAME_COUNT)),
        "cuts.mp4": _stamp_images(cut_images),
    }
    clips = [DATA_DIRECTORY / "no_events/tree.avi"]
    for name, frames in frames_by_name.items():
        write_clip(output_directory / name, frames)
        clips.append(output_directory / name)
    return clips


def measure_false_positives(title: str, model_paths: list[Path], background_clip: Path, work_directory: Path) -> Row:
    """Return the number of events that all the models together report in the negative clips."""
    clips = write_negative_clips(background_clip, work_directory)
    event_count = sum(len(detect_events(model_path, clips)) for model_path in model_paths)
    return f"{title}: false positives on a tree, sensor noise, flicker, a pan and cuts", "0", str(event_count)


def _read_first_frame(clip: Path) -> Frame:
    return next(iter(open_source(clip)))


def _generate_flicker(
    image: NDArray[np.uint8], rng: np.random.Generator, relative_amplitude: float, noise_std_grey: float
) -> Iterator[NDArray[np.uint8]]:
    for frame_index in range(_NEGATIVE_FRAME_COUNT):
        gain = 1 + relative_amplitude * np.sin(_FLICKER_RAD_PER_FRAME * frame_index)
        noisy_image = image * gain + rng.normal(0, noise_std_grey, image.shape)
        yield noisy_image.clip(0, 255).astype(np.uint8)


def _stamp_images(images: Iterable[NDArray[np.uint8]]) -> Iterator[Frame]:
    for frame_index, image in enumerate(images):
        yield Frame(image, frame_index / _NEGATIVE_FRAME_RATE_HZ)
