"""The implementation of `detect`."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flow_recognition.cli.output.event_output import EventTable, LocalizedEvent, OptionalColumns, print_events_as_json
from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.runners.batch_output import run_and_print_batch
from flow_recognition.cli.runners.live_topic import list_source_names
from flow_recognition.cli.runners.output_paths import OutputPaths
from flow_recognition.cli.runners.stream_stages import format_plot_title, open_stage_chain
from flow_recognition.events.annotations.position_prior import read_prior
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.serialization import load_model, resolve_model_path
from flow_recognition.events.tracking.label_thresholds import resolve_label_thresholds
from flow_recognition.events.tracking.pipeline import EventFrameResult, PositionPriorFunction, watch
from flow_recognition.events.tracking.results import Estimate, Event, EventNotification
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.localization.source_localizer import SourceLocalizer
from flow_recognition.runtime.process_tuning import skip_blas_probe
from flow_recognition.settings import OverlaySettings, SourceSettings, TrackerSettings, WorkSettings
from flow_recognition.views.event_overlay import MAX_LISTED_EVENTS, draw_estimate
from flow_recognition.views.posterior_history import PosteriorHistory


def run_detect(
    model_file: str,
    sources: Sequence[str],
    *,
    as_json: bool,
    with_starts: bool,
    prior_file: Path | None,
    output_options: OutputPaths,
    overwrite: bool,
    source_settings: SourceSettings,
    tracker_settings: TrackerSettings,
    overlay_settings: OverlaySettings,
    execution_settings: WorkSettings,
) -> None:
    """Print the events in every source, and write the outputs that `output_options` requests."""
    source_names = list_source_names(sources, source_settings.topic)
    skip_blas_probe()
    model = load_model(model_file)
    resolve_label_thresholds(model, tracker_settings)  # Otherwise every source would have this error.
    other_inputs = [resolve_model_path(model_file)]
    prior = None
    if prior_file:
        prior = read_prior(prior_file)
        other_inputs.append(prior_file)
    outputs = output_options.resolve_paths(source_names, other_inputs, overwrite)

    def process_source(source: FrameSource, source_outputs: OutputPaths) -> Iterable[EventNotification]:
        source_prior = prior.for_source(source.name) if prior else None
        notifications = stream_notifications(
            model, source, source_outputs, tracker_settings, source_prior, overlay_settings
        )
        return notifications if with_starts else _select_events(notifications)

    columns = OptionalColumns(status=with_starts, person=prior is not None and prior.has_ids)
    print_results = (
        partial(print_events_as_json, columns) if as_json else EventTable(model.labels, columns).print_events
    )
    run_and_print_batch(process_source, print_results, sources, outputs, source_settings, execution_settings)


def detect_in_source(
    model: EventModel,
    source: FrameSource,
    outputs: OutputPaths,
    settings: TrackerSettings = TrackerSettings(),
    prior: PositionPriorFunction | None = None,
) -> Generator[Event]:
    """Yield the events in `source` as they are detected, with a progress bar, and write `outputs`."""
    return _select_events(stream_notifications(model, source, outputs, settings, prior, OverlaySettings()))


def _select_events(notifications: Generator[EventNotification]) -> Generator[Event]:
    with closing(notifications):
        yield from (notification for notification in notifications if isinstance(notification, Event))


def stream_notifications(
    model: EventModel,
    source: FrameSource,
    outputs: OutputPaths,
    settings: TrackerSettings,
    prior: PositionPriorFunction | None,
    overlay_settings: OverlaySettings,
) -> Generator[EventNotification]:
    """Yield the starts, events and aborts in `source` as they occur, with a progress bar, and write `outputs`."""
    history = PosteriorHistory(model.labels)
    recent_events: deque[Event] = deque(maxlen=MAX_LISTED_EVENTS)
    localizer = SourceLocalizer(source)
    write_bag = partial(_write_bag, overlay_settings, localizer)

    def draw_overlay(result: EventFrameResult) -> NDArray[np.uint8]:
        recent_events.extend(result.estimate.events)
        return draw_estimate(result.frame.bgr_image, result.estimate, recent_events, **asdict(overlay_settings))

    def process_frames(frames: Iterable[Frame]) -> Iterator[EventFrameResult]:
        return localizer.localize_events(watch(model, frames, settings, prior))

    with (
        ProgressBar() as progress_bar,
        open_stage_chain(source, outputs, progress_bar, process_frames, draw_overlay, write_bag) as results,
    ):
        for result in results:
            if outputs.plot:
                history.add_estimate(result.estimate, result.frame.size)
            for notification in _add_positions(result.estimate, localizer).notifications:
                with progress_bar.pause():
                    yield notification
    if outputs.plot and history.columns:
        from flow_recognition.views.figures import save_figure
        from flow_recognition.views.posterior_plot import plot_posterior

        save_figure(plot_posterior(history, format_plot_title(source)), outputs.plot)


def _add_positions(estimate: Estimate, localizer: SourceLocalizer) -> Estimate:
    """Return `estimate` with the positions of its events, if the source has depth."""
    if not localizer.has_depth:
        return estimate
    positions = localizer.positions.events if localizer.positions else [None] * len(estimate.events)
    pairs = zip(estimate.events, positions, strict=True)
    return replace(
        estimate, events=tuple(LocalizedEvent(**vars(event), position=position) for event, position in pairs)
    )


def _write_bag(
    overlay_settings: OverlaySettings, localizer: SourceLocalizer, results: Iterable[EventFrameResult], path: Path
) -> Generator[EventFrameResult]:
    from flow_recognition.messages.publishing.bag_sink import write_event_bag  # rosbags is slow to import.

    return write_event_bag(results, path, overlay_settings, localizer)
