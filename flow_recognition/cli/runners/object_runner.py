"""The implementation of `recognize`."""

import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flow_recognition.cli.output.object_output import AnswerTable, LocalizedTrackAnswer, print_answers_as_json
from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.runners.batch_output import run_and_print_batch
from flow_recognition.cli.runners.live_topic import list_source_names
from flow_recognition.cli.runners.output_paths import OutputPaths
from flow_recognition.cli.runners.stream_stages import format_plot_title, open_stage_chain
from flow_recognition.common.box import Box
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.localization.measurement import Position
from flow_recognition.localization.source_localizer import SourceLocalizer
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.tracking.pipeline import (
    Answer,
    ObjectFrameResult,
    RecognizerFactory,
    decide_answer,
    observe,
)
from flow_recognition.objects.tracking.recognizer import Belief, ObjectRecognizer
from flow_recognition.runtime.process_tuning import skip_blas_probe
from flow_recognition.settings import OpticsSettings, SourceSettings, WorkSettings
from flow_recognition.views.object_overlay import draw_belief
from flow_recognition.views.posterior_history import BeliefHistory

_logger = logging.getLogger(__name__)


def run_recognize(
    model_file: Path,
    sources: Sequence[str],
    *,
    as_json: bool,
    output_options: OutputPaths,
    overwrite: bool,
    optics_settings: OpticsSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Print the objects in every source, and write the outputs that `output_options` requests."""
    source_names = list_source_names(sources, source_settings.topic)
    skip_blas_probe()
    model = load_object_model(model_file)
    outputs = output_options.resolve_paths(source_names, [model_file], overwrite)
    factory = RecognizerFactory(model)

    def process_source(source: FrameSource, source_outputs: OutputPaths) -> Iterable[Answer]:
        optics = create_optics(optics_settings, source.read_calibration())
        return recognize_in_source(factory.create_recognizer(), source, source_outputs, optics)

    print_results = print_answers_as_json if as_json else AnswerTable(model.names).print_answers
    run_and_print_batch(process_source, print_results, sources, outputs, source_settings, execution_settings)


def create_optics(settings: OpticsSettings, calibration: CameraCalibration | None = None) -> Optics:
    """Return the optics of the options and a bag's `calibration`. Warn if `--distance` has no effect."""
    optics = Optics.from_settings(settings).apply_calibration(calibration)
    if optics.distance and not optics.fov:
        _logger.warning("--distance is ignored without --fov: an object's physical size requires both")
    return optics


def recognize_in_source(
    recognizer: ObjectRecognizer, source: FrameSource, outputs: OutputPaths, optics: Optics
) -> Generator[Answer]:
    """Yield the one answer for `source` as soon as it is decided. Then read to the end if there are `outputs`."""
    history = BeliefHistory()
    localizer = SourceLocalizer(source)
    position_log = _PositionLog(localizer)
    write_bag = partial(_write_bag, localizer)

    def process_frames(frames: Iterable[Frame]) -> Iterator[ObjectFrameResult]:
        return localizer.localize_objects(observe(recognizer, frames, optics))

    with (
        ProgressBar() as progress_bar,
        open_stage_chain(source, outputs, progress_bar, process_frames, _draw_overlay, write_bag) as results,
    ):
        beliefs = history.record_beliefs(result.belief for result in results)
        answer = position_log.add_positions(decide_answer(position_log.record_positions(beliefs)))
        decision_time = history.latest_time if answer.label else None
        with progress_bar.pause():
            yield answer
        if any(outputs):
            for _ in beliefs:
                pass
    if outputs.plot and history.beliefs:
        from flow_recognition.views.belief_plot import plot_beliefs
        from flow_recognition.views.figures import save_figure

        convergence_entropy = METHODS[recognizer.model.method].fusion_params.convergence_entropy
        figure = plot_beliefs(history.beliefs, convergence_entropy, decision_time, format_plot_title(source))
        save_figure(figure, outputs.plot)


class _PositionLog:
    """Keeps the position that belongs to every box of a track, because an answer has the box of its decision."""

    def __init__(self, localizer: SourceLocalizer) -> None:
        self._localizer = localizer
        self._positions: dict[tuple[int, Box | None], Position] = {}

    def record_positions(self, beliefs: Iterable[Belief]) -> Iterator[Belief]:
        """Yield `beliefs` unchanged."""
        for belief in beliefs:
            if self._localizer.positions:
                boxes = {track_belief.track: track_belief.box for track_belief in (belief, *belief.others)}
                for track_id, position in self._localizer.positions.tracks.items():
                    self._positions[track_id, boxes[track_id]] = position
            yield belief

    def add_positions(self, answer: Answer) -> Answer:
        """Return `answer` with the positions of its objects, if the source has depth."""
        if not self._localizer.has_depth:
            return answer
        track_answers = [
            LocalizedTrackAnswer(
                **vars(track_answer), position=self._positions.get((track_answer.track, track_answer.box))
            )
            for track_answer in answer.objects
        ]
        return replace(answer, objects=tuple(track_answers))


def _draw_overlay(result: ObjectFrameResult) -> NDArray[np.uint8]:
    return draw_belief(result.frame.bgr_image, result.field, result.belief)


def _write_bag(
    localizer: SourceLocalizer, results: Iterable[ObjectFrameResult], path: Path
) -> Generator[ObjectFrameResult]:
    from flow_recognition.messages.publishing.bag_sink import write_object_bag  # rosbags is slow to import.

    return write_object_bag(results, path, localizer)
