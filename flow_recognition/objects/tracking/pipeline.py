"""Run the object recognizer over a whole source, or over many files in parallel."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.flow.estimator import compute_flow_stream
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import FrameSource, open_source
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.method import LikelihoodModel
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.tracking.recognizer import Belief, ObjectRecognizer, build_likelihood_model
from flow_recognition.objects.tracking.track import MIN_CONFIRMATION_DETECTIONS
from flow_recognition.runtime.batch import collect_results, run_batch
from flow_recognition.runtime.executor import BatchExecutor, ProgressCallback
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import SourceSettings, WorkSettings

_UNKNOWN_OBJECT_TIMEOUT_S = 2.0
"""An unknown object delays the answer about another object for at most this long."""
_MIN_UNKNOWN_PROBABILITY = 0.5
"""That timeout applies to a track whose probability of an unknown object exceeds this."""


@dataclass(frozen=True)
class ObjectFrameResult:
    """One frame, with its flow and the belief after it."""

    frame: Frame
    field: FlowField
    belief: Belief


@dataclass(frozen=True)
class TrackAnswer:
    """The result for one track, with its bounding box at the time of the decision."""

    track: int
    label: str | None
    probability: float
    box: Box


@dataclass(frozen=True)
class Answer:
    """The result for one source.

    Attributes:
        label: The label of the main object, which is the largest that moves; None if it is unknown or undecided.
        probability: The probability of the label, or without one, of an unknown object.
        frames: The number of frames that were read.
        objects: The result for every object that was detected, the main one first.
    """

    label: str | None
    probability: float
    frames: int
    objects: tuple[TrackAnswer, ...] = ()


def observe(
    model: ObjectModel | ObjectRecognizer, source: str | Path | Iterable[Frame], optics: Optics = Optics()
) -> Generator[ObjectFrameResult]:
    """Yield every frame of ``source`` with its belief, starting from the prior.

    Args:
        model: A recognizer is reset and reused, which saves building the model's search index again.
        source: A video, an image directory, a bag, a camera or a sequence of frames.
        optics: A bag's ``camera_info`` adds the lens distortion, and the field of view if this has none.
    """
    recognizer = ObjectRecognizer(model) if isinstance(model, ObjectModel) else model
    frames = open_source(source) if isinstance(source, str | Path) else source
    if isinstance(frames, FrameSource):
        optics = optics.apply_calibration(frames.read_calibration())
    recognizer.reset()
    with limit_library_threads():
        for frame, field in compute_flow_stream(frames, recognizer.model.flow, silhouettes=True):
            yield ObjectFrameResult(frame, field, recognizer.update(field, optics))


def recognize(
    model: ObjectModel | ObjectRecognizer, source: str | Path | Iterable[Frame], optics: Optics = Optics()
) -> Answer:
    """Return the labels of the objects in ``source``, reading no more than needed. The arguments are `observe`'s."""
    with closing(observe(model, source, optics)) as results:
        return decide_answer(result.belief for result in results)


def decide_answer(beliefs: Iterable[Belief]) -> Answer:
    """Return for each track its first belief that converges on a label, or else its last belief.

    Iteration stops when the main object has such a label and no other object in view is undecided. Convergence on an
    unknown object does not stop it, because a later view may match a reference view.
    """
    decisions: dict[int | None, Belief] = {}
    start_times: dict[int | None, float] = {}
    main_decision = None
    frame_count = 0
    for main_belief in beliefs:
        frame_count += 1
        if not main_belief.frames:
            continue
        track_beliefs = main_belief, *main_belief.others
        for belief in track_beliefs:
            start_times.setdefault(belief.track, belief.time)
            if not _is_final(decisions.get(belief.track)) and (belief is main_belief or _is_confirmed(belief)):
                decisions[belief.track] = replace(belief, detection=None, others=())
        if not _is_final(main_decision):
            main_decision = decisions[main_belief.track]
        undecided_beliefs = [belief for belief in track_beliefs if not _is_final(decisions.get(belief.track))]
        has_pending_track = any(not _has_timed_out(belief, start_times[belief.track]) for belief in undecided_beliefs)
        if _is_final(main_decision) and _is_confirmed(main_belief) and not has_pending_track:
            break
    if main_decision is None:
        return Answer(None, 0.0, frame_count)

    other_decisions = [belief for belief in decisions.values() if belief is not main_decision and _is_confirmed(belief)]
    track_answers = tuple(
        TrackAnswer(belief.track, belief.label, belief.probability, belief.box)
        for belief in (main_decision, *other_decisions)
        if belief.track and belief.box
    )
    return Answer(main_decision.label, main_decision.probability, frame_count, track_answers)


def _is_final(belief: Belief | None) -> bool:
    return bool(belief and belief.converged and belief.label)


def _is_confirmed(belief: Belief) -> bool:
    return belief.frames >= MIN_CONFIRMATION_DETECTIONS


def _has_timed_out(belief: Belief, start_time: float) -> bool:
    return belief.unknown > _MIN_UNKNOWN_PROBABILITY and belief.time - start_time >= _UNKNOWN_OBJECT_TIMEOUT_S


class RecognizerFactory:
    """Creates one recognizer for each file. They use one search index, which each process builds on first use."""

    def __init__(self, model: ObjectModel) -> None:
        self._model = model

    def create_recognizer(self) -> ObjectRecognizer:
        """Return a recognizer without tracks."""
        return ObjectRecognizer(self._model, self._likelihood_model)

    @cached_property
    def _likelihood_model(self) -> LikelihoodModel:
        return build_likelihood_model(self._model)


def recognize_each(
    model: ObjectModel,
    files: Sequence[str | Path],
    optics: Optics = Optics(),
    source: SourceSettings = SourceSettings(),
    progress: ProgressCallback | None = None,
    spread: WorkSettings = WorkSettings(),
) -> Generator[Answer | InputError]:
    """Yield for each file, in order, the result of `recognize` or the error that prevented reading it.

    Args:
        model: The objects to recognize.
        files: Videos, image directories or bags.
        optics: Of the camera that recorded them.
        source: How the files are read.
        progress: Receives progress updates.
        spread: How the work is distributed over processes or a cluster.
    """
    factory = RecognizerFactory(model)

    def recognize_in_source(frames: FrameSource, _index: int) -> list[Answer]:
        return [recognize(factory.create_recognizer(), frames, optics)]

    batch = run_batch("Recognizing", recognize_in_source, files, source, BatchExecutor(progress, spread))
    return collect_results(batch, next)  # A source has exactly one answer.
