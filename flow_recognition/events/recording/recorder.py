"""Add the repetitions of a motion, from a file or a camera, to a data set directory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import gettempdir

from flow_recognition.common.storage import report_write_errors
from flow_recognition.errors import InputError
from flow_recognition.events.alignment.flow_cache import cache_flow
from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.recording.capture import InstanceCountCallback, capture_video
from flow_recognition.events.recording.clip_store import ClipStore, release_clip_path
from flow_recognition.events.recording.segmentation import ClipSpans, TimeSpan, segment_recording
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import is_live_source, open_source
from flow_recognition.recording.capture import MAX_RECORDING_DURATION_S, StatusCallback
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import FlowSettings, RecordingSettings, SourceSettings

_DURATION_TOLERANCE_S = 1
_FRAME_TIME_TOLERANCE_S = 1e-4


@dataclass(frozen=True)
class Recording:
    """The result of `record`.

    Attributes:
        takes: The annotation of each new clip.
        spans: The interval of each clip's event instance in `source_path`.
        source_path: The source file, or the uncut video of a live source.
    """

    takes: list[Example]
    spans: list[TimeSpan]
    source_path: Path


def record(
    label: str,
    source: str | Path | Iterable[Frame],
    folder: str | Path,
    settings: RecordingSettings = RecordingSettings(),
    flow: FlowSettings = FlowSettings(),
    reading: SourceSettings = SourceSettings(),
    tell: StatusCallback = print,
) -> Recording:
    """Segment the repetitions of a motion in `source`, and save each as a training clip.

    Args:
        label: The name of the event.
        source: A file, which is read completely; or a camera or an iterable of frames, which is captured live after
            a countdown.
        folder: The data set directory. The clips are added to its subdirectory `label`.
        settings: Capture and segmentation settings.
        flow: Optical flow settings.
        reading: Settings for opening `source`.
        tell: Called with each status line of a live capture, including the countdown.

    Raises:
        InputError: The label is invalid, the source is unreadable, too long or has no motion, or `folder` cannot be
            written.
    """
    store = ClipStore.open(Path(folder), label)
    settings = inherit_motion_kind(settings, store.read_examples())
    with limit_library_threads():
        if isinstance(source, str | Path) and not is_live_source(str(source)):
            _check_duration(source, reading)
            source_path = Path(source)
        else:
            live_frames = open_source(source, reading) if isinstance(source, str | Path) else source
            source_path = capture_uncut_video(live_frames, store, settings, flow, tell)
            tell(f"The uncut recording is saved as {source_path}")
        # The flow is cached in the temporary directory.
        with report_write_errors(gettempdir()), cache_flow([source_path], flow, reading, BatchExecutor()) as flow_clips:
            clip_spans = segment_recording(flow_clips[source_path], settings)
    if not clip_spans:
        raise InputError(f"{source_path}: no motion was detected, so no clip was added; check the camera's view")
    clips = _split_frames(open_source(source_path, reading), clip_spans)
    examples = [store.add_clip(frames, instance) for instance, frames in clips]
    return Recording(examples, [spans.instance for spans in clip_spans], source_path)


def capture_uncut_video(
    frames: Iterable[Frame],
    store: ClipStore,
    settings: RecordingSettings,
    flow_settings: FlowSettings,
    on_status: StatusCallback,
    on_instance_count: InstanceCountCallback | None = None,
) -> Path:
    """Call `capture_video` with a new uncut recording of `store`, and return its path, which `record` can segment."""
    uncut_path = store.reserve_uncut_path()
    try:
        capture_video(frames, uncut_path, settings, flow_settings, on_status, on_instance_count)
    finally:
        release_clip_path(uncut_path)
    return uncut_path


def _check_duration(source: str | Path, source_settings: SourceSettings) -> None:
    """Raise `InputError` if the file `source` is longer than `MAX_RECORDING_DURATION_S`."""
    max_time_s = MAX_RECORDING_DURATION_S + _DURATION_TOLERANCE_S
    if any(frame.time > max_time_s for frame in open_source(source, source_settings)):
        raise InputError(
            f"{source}: is longer than the limit of {MAX_RECORDING_DURATION_S} s; "
            "shorten it, or annotate it in a labels file"
        )


def inherit_motion_kind(settings: RecordingSettings, stored_examples: Sequence[Example]) -> RecordingSettings:
    """Return `settings` with the `kind` of the label's stored clips. The trainer rejects a label with both kinds."""
    example = next((example for example in stored_examples if example.cyclic is not None), None)
    if example is None:
        return settings
    stored_kind = "cyclic" if example.cyclic else "one-shot"
    if settings.kind not in ("auto", stored_kind):
        raise InputError(
            f"{example.location}: the existing clips are {stored_kind}, but kind is {settings.kind}; "
            "remove them, or choose another label"
        )
    return replace(settings, kind=stored_kind)


def _split_frames(
    frames: Iterable[Frame], clip_spans: Sequence[ClipSpans]
) -> Iterator[tuple[TimeSpan, Iterator[Frame]]]:
    """Yield each instance with the frames of its clip, which must be consumed before the next item."""

    def find_instance(frame: Frame) -> TimeSpan | None:
        for instance, clip in clip_spans:
            if clip.start - _FRAME_TIME_TOLERANCE_S <= frame.time <= clip.end:
                return instance
        return None

    for instance, clip_frames in groupby(frames, find_instance):
        if instance:
            yield instance, clip_frames
