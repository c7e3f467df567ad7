"""Run the event tracker over a whole source, or over many recordings in parallel."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, overload

from flow_recognition.errors import InputError
from flow_recognition.events.annotations.position_prior import PositionPrior, PriorBoxes
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.label_thresholds import resolve_label_thresholds
from flow_recognition.events.tracking.results import Estimate, Event, EventNotification
from flow_recognition.events.tracking.tracker import EventTracker
from flow_recognition.flow.estimator import compute_flow_stream
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.sources import open_source
from flow_recognition.runtime.batch import collect_results, run_batch
from flow_recognition.runtime.executor import BatchExecutor, ProgressCallback
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import SourceSettings, TrackerSettings, WorkSettings

PositionPriorFunction = Callable[[float], PriorBoxes]
"""Returns the target's box, or the boxes of persons by id, at a time in seconds; None if it is unknown."""


@dataclass(frozen=True)
class EventFrameResult:
    """One frame, its flow, and the tracker's output for it."""

    frame: Frame
    field: FlowField
    estimate: Estimate


def watch(
    model: EventModel,
    source: str | Path | Iterable[Frame],
    settings: TrackerSettings = TrackerSettings(),
    prior: PositionPriorFunction | None = None,
) -> Iterator[EventFrameResult]:
    """Yield every frame with its flow and its estimate.

    The last estimate also has the events that were pending at the end of the source, and the aborts of the starts that
    remain open. The arguments are those of `detect`.
    """
    frames = open_source(source) if isinstance(source, str | Path) else source
    tracker = EventTracker(model, settings)
    # A result is yielded one frame late, because only then is it known whether it is the last.
    result: EventFrameResult | None = None
    with limit_library_threads():
        for frame, field in compute_flow_stream(frames, model.flow, silhouettes=False):
            if result:
                yield result
            prior_boxes = prior(frame.time) if prior else None
            result = EventFrameResult(frame, field, tracker.update(field, frame, prior_boxes))
        if result:
            yield replace(result, estimate=_finish_stream(tracker, result.estimate))


def _finish_stream(tracker: EventTracker, estimate: Estimate) -> Estimate:
    """Return the last ``estimate`` with the final events and aborts.

    Its own starts are omitted, with their aborts, because they would be closed in the frame that announces them.
    """
    events = estimate.events + tracker.finish()
    omitted_track_ids = {start.track for start in estimate.started}
    final_aborts = tuple(abort for abort in tracker.pop_aborts() if abort.track not in omitted_track_ids)
    return replace(estimate, events=events, started=(), aborted=estimate.aborted + final_aborts)


@overload
def detect(
    model: EventModel,
    source: str | Path | Iterable[Frame],
    settings: TrackerSettings = ...,
    prior: PositionPriorFunction | None = ...,
    *,
    starts: Literal[False] = ...,
) -> Iterator[Event]: ...


@overload
def detect(
    model: EventModel,
    source: str | Path | Iterable[Frame],
    settings: TrackerSettings = ...,
    prior: PositionPriorFunction | None = ...,
    *,
    starts: bool,
) -> Iterator[EventNotification]: ...


def detect(
    model: EventModel,
    source: str | Path | Iterable[Frame],
    settings: TrackerSettings = TrackerSettings(),
    prior: PositionPriorFunction | None = None,
    *,
    starts: bool = False,
) -> Iterator[EventNotification]:
    """Yield the events in a source, as soon as they are settled.

    Args:
        model: The events to detect.
        source: A video, an image directory, a bag, a camera, or an iterable of frames.
        settings: The tracker's settings.
        prior: The target's box, or the boxes of persons by id, as a function of time, from an external source.
        starts: Whether to yield every `EventStart` and `EventAbort` too.

    Raises:
        InputError: The source cannot be read.
    """
    for result in watch(model, source, settings, prior):
        yield from result.estimate.notifications if starts else result.estimate.events


def detect_each(
    model: EventModel,
    files: Sequence[str | Path],
    settings: TrackerSettings = TrackerSettings(),
    prior: PositionPrior | None = None,
    source: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    spread: WorkSettings = WorkSettings(),
) -> Generator[list[Event] | InputError]:
    """Yield for every file, in order, the events that `detect` finds or the error that prevents reading it.

    Args:
        model: The events to detect.
        files: The recordings.
        settings: The tracker's settings.
        prior: The target's boxes by file and time, from `read_prior`.
        source: How the files are read.
        progress: Called with the stage, the number of finished files and the total.
        spread: How the files are distributed over processes or a cluster.

    Raises:
        InputError: ``settings`` names a label that ``model`` does not have.
    """
    resolve_label_thresholds(model, settings)  # Otherwise every file would have this error.

    def detect_in_source(frames: FrameSource, _index: int) -> Iterator[Event]:
        source_prior = prior.for_source(frames.name) if prior else None
        return detect(model, frames, settings, source_prior)

    batch = run_batch("Detecting", detect_in_source, files, source, BatchExecutor(progress, spread))
    return collect_results(batch, list)
