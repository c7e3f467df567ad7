"""The event tracker that the nodes, the command line, the Python API and cross-validation run."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from flow_recognition.events.annotations.position_prior import PriorBoxes
from flow_recognition.events.filter.particles import AGE, AMPLITUDE, FIT, RATE, VX, VY
from flow_recognition.events.likelihoods.registry import get_likelihood_type
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.tracking.candidates import EventCandidate
from flow_recognition.events.tracking.event_extraction import EventExtractor, TrackedCandidate, find_stroke_labels
from flow_recognition.events.tracking.expected_flow import is_mirrored
from flow_recognition.events.tracking.filter_bank import FilterBank
from flow_recognition.events.tracking.frame_rate import FrameRateMonitor
from flow_recognition.events.tracking.label_thresholds import resolve_label_thresholds
from flow_recognition.events.tracking.persons import PersonAssigner, select_target_box
from flow_recognition.events.tracking.results import (
    Estimate,
    Event,
    EventAbort,
    Posterior,
    Track,
    compute_event_box,
    compute_expected_phase,
)
from flow_recognition.events.tracking.starts import StartDetector
from flow_recognition.events.tracking.target import TargetFilter
from flow_recognition.events.tracking.track_confirmation import MAX_DETECTION_NULL_PROBABILITY, TrackConfirmer
from flow_recognition.events.tracking.track_ids import TargetObservation, TrackIdAssigner
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.frame import Frame
from flow_recognition.settings import TrackerSettings

_TIME_TOLERANCE_S = 1e-6
_OUTPUT_SETTING_NAMES = ("threshold", "start_threshold", "enabled_labels", "label_thresholds")


class EventTracker:
    """Detects and tracks events in a sequence of flow fields.

    At a discontinuity (a gap, a step back in time or another image size) it restarts, with the same seed.

    Args:
        model: The events to detect. Change it with `reconfigure`.
        settings: The tracker's settings. Change them with `reconfigure`.
        check_frame_rate: Whether to log one warning if the frame rate is too low for the model.
        on_candidate: Called with every candidate that reaches the threshold, before repeat suppression.

    Raises:
        InputError: ``settings`` names a label that ``model`` does not have.
    """

    def __init__(
        self,
        model: EventModel,
        settings: TrackerSettings = TrackerSettings(),
        *,
        check_frame_rate: bool = True,
        on_candidate: Callable[[TrackedCandidate], None] | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self._thresholds = resolve_label_thresholds(model, settings)
        self._on_candidate = on_candidate
        self._frame_rate_monitor = FrameRateMonitor() if check_frame_rate else None
        self._filter_bank: FilterBank | None = None
        self._track_id_assigner = TrackIdAssigner()
        self._event_extractor = EventExtractor()
        self._person_assigner = PersonAssigner()
        self._track_confirmer = TrackConfirmer()
        self._start_detector = StartDetector()
        self._stream_start_time = -math.inf
        self._previous_time = -math.inf

    @property
    def needs_frames(self) -> bool:
        """Whether `update` needs the frame of every field, as the brightness likelihood does."""
        return get_likelihood_type(self.model).needs_frames

    @property
    def is_streaming(self) -> bool:
        """Whether a stream has begun and has not been finished."""
        return self._filter_bank is not None

    def update(
        self, field: FlowField, frame: Frame | None = None, prior: PriorBoxes = None, budget_fraction: float = 1.0
    ) -> Estimate:
        """Process the next flow field.

        Args:
            field: The flow since the previous frame.
            frame: The image at ``field.time``; required if `needs_frames` is true.
            prior: The target's box according to an external source. While it is given, no other target is searched for.
                Or the boxes of persons by id: every result then has a ``person``, and those of nobody are dropped.
            budget_fraction: The fraction of the maximum sample count to use. A caller that falls behind may lower it.

        Returns:
            The posterior, the tracks, and the starts, events and aborts of this frame.
        """
        if self._frame_rate_monitor:
            self._frame_rate_monitor.update(field.time, self.model)
        filter_bank = self._filter_bank
        if filter_bank and self._is_continuous(filter_bank.context.field, field):
            field = field.extend_interval(field.time - filter_bank.context.field.time)
            self._person_assigner.update(field.time, prior)
            candidates = filter_bank.update(field, frame, select_target_box(prior, self.model), budget_fraction)
            self._track_id_assigner.update(field, [target.filter_id for target in filter_bank.filters])
            events = self._report_events(candidates)
            self._start_detector.close_starts(field.time, events, self.model.cyclic_labels)
        else:
            events = self.finish()
            filter_bank = self._start_stream(field, frame)
        self._previous_time = field.time
        return self._build_estimate(filter_bank.filters, field, events)

    def finish(self) -> tuple[Event, ...]:
        """End the stream, and return the events that were waiting for later evidence.

        The starts that these events do not close are aborted; see `pop_aborts`.
        """
        events = self._report_events(self._filter_bank.finish()) if self._filter_bank else ()
        self._start_detector.close_starts(self._previous_time, events, self.model.cyclic_labels)
        self._start_detector.finish(self._previous_time)
        self._filter_bank = None
        return events

    def pop_aborts(self) -> tuple[EventAbort, ...]:
        """Return the aborts that `finish` or `reconfigure` caused. Unless popped, they are in the next estimate."""
        return self._start_detector.pop_aborts()

    def reconfigure(self, model: EventModel, settings: TrackerSettings) -> tuple[Event, ...]:
        """Replace the model and the settings.

        The thresholds and the enabled labels affect only the filters' output, so they can change within a stream. Any
        other change finishes it. Either way it may abort starts; see `pop_aborts`.

        Returns:
            The result of `finish` if the stream was finished, and otherwise no events.

        Raises:
            InputError: ``settings`` names a label that ``model`` does not have. The tracker is unchanged.
        """
        thresholds = resolve_label_thresholds(model, settings)
        output_settings = {name: getattr(self.settings, name) for name in _OUTPUT_SETTING_NAMES}
        has_same_filter_settings = replace(settings, **output_settings) == self.settings
        can_continue = model is self.model and has_same_filter_settings
        events = () if can_continue else self.finish()
        self.model = model
        self.settings = settings
        self._thresholds = thresholds
        self._start_detector.abort_disabled_labels(self._previous_time, thresholds)
        return events

    def _is_continuous(self, previous: FlowField, field: FlowField) -> bool:
        """Return whether ``field`` continues the stream whose latest field is ``previous``."""
        has_same_grid = (previous.size, previous.cell) == (field.size, field.cell)
        gap_s = field.time - previous.time
        return has_same_grid and field.interval > 0 and 0 < gap_s <= self.model.flow.max_gap + _TIME_TOLERANCE_S

    def _start_stream(self, field: FlowField, frame: Frame | None) -> FilterBank:
        """Create and return the filter bank of a stream that begins with ``field``."""
        self._filter_bank = FilterBank(self.model, self.settings, field, frame)
        self._event_extractor = EventExtractor(find_stroke_labels(self.model))
        self._person_assigner = PersonAssigner()
        self._track_confirmer = TrackConfirmer()
        self._stream_start_time = field.time
        # When a recording loops, its targets get the same ids again.
        is_later = field.time > self._previous_time
        self._track_id_assigner = TrackIdAssigner(self._track_id_assigner.last_track_id if is_later else 0)
        return self._filter_bank

    def _report_events(self, candidates: Iterable[EventCandidate]) -> tuple[Event, ...]:
        """Calibrate the candidates, assign their track ids, and return the events that the extractor selects."""
        calibration = self.model.calibration
        events = []
        for candidate in sorted(candidates, key=lambda candidate: candidate.end):
            fit_score = float(candidate.state[FIT])
            probability = calibration.compute_probability(candidate.posterior, fit_score)
            label = self.model.motions[candidate.motion_index].label
            if probability < self._thresholds.get(label, math.inf):
                continue  # It must not start or move a track.
            event = self._build_event(candidate, probability)
            events.append(event)
            if self._on_candidate:
                self._on_candidate(TrackedCandidate(event, float(candidate.posterior), fit_score))
        return self._event_extractor.extract_events(self._person_assigner.assign_events(events))

    def _build_event(self, candidate: EventCandidate, probability: float) -> Event:
        """Return ``candidate`` as an event of its filter's track or, if that had none, of the associated track."""
        motion = self.model.motions[candidate.motion_index]
        start = float(candidate.start)
        end = float(candidate.end)
        box = compute_event_box(motion, candidate.state)
        track_id = self._track_id_assigner.find_track_id(candidate.filter_id, start)
        if track_id is None:
            observation = TargetObservation(candidate.filter_id, end, box, candidate.state[[VX, VY]])
            (track_id,) = self._track_id_assigner.assign_track_ids([observation])
        return Event(motion.label, max(start, self._stream_start_time), end, box, probability, track_id)

    def _build_estimate(self, filters: list[TargetFilter], field: FlowField, events: tuple[Event, ...]) -> Estimate:
        filters_by_track = self._associate_filters(filters, field.time)
        all_tracks = [self._build_track(track_id, target, field) for track_id, target in filters_by_track.items()]
        tracks = self._person_assigner.assign_tracks(track for track in all_tracks if track.label in self._thresholds)
        started = self._start_detector.update(
            field.time, tracks, events, self.settings, self._thresholds, self._event_extractor.is_known_occurrence
        )
        confirmed_tracks = self._track_confirmer.update(field.time, tracks, {start.track for start in started})
        if confirmed_tracks:
            posterior = confirmed_tracks[0].posterior
        else:
            posterior = self._build_posterior(min(filters, key=lambda target: target.null_probability), field)
        return Estimate(
            **vars(posterior), tracks=confirmed_tracks, events=events, started=started, aborted=self.pop_aborts()
        )

    def _associate_filters(self, filters: list[TargetFilter], time: float) -> dict[int, TargetFilter]:
        """Return by track id, oldest first, the filters that detect a target and those whose track is coasting."""
        detecting = [target for target in filters if target.null_probability <= MAX_DETECTION_NULL_PROBABILITY]
        observations = [
            TargetObservation(target.filter_id, time, target.gate_box, target.velocity) for target in detecting
        ]
        detected_ids = self._track_id_assigner.assign_track_ids(observations)
        filters_by_track = {}
        for target in filters:
            if target in detecting:
                filters_by_track[detected_ids[detecting.index(target)]] = target
            elif target.is_active:
                track_id = self._track_id_assigner.find_track_id(target.filter_id, -math.inf)
                if track_id is not None and track_id in self._track_confirmer.confirmed_ids:
                    filters_by_track[track_id] = target
        return filters_by_track

    def _build_posterior(self, target: TargetFilter, field: FlowField) -> Posterior:
        samples = target.particle_filter.samples
        expected_states = target.expected_states[:, target.best_variants]
        return Posterior(self.model, field.time, field.interval, samples, target.label_probabilities, expected_states)

    def _build_track(self, track_id: int, target: TargetFilter, field: FlowField) -> Track:
        motion_index = target.best_motion_index
        motion = self.model.motions[motion_index]
        state = target.expected_states[:, motion_index]
        samples = target.particle_filter.samples
        return Track(
            id=track_id,
            label=motion.label,
            start=field.time - float(state[AGE]),
            box=compute_event_box(motion, state),
            probability=float(target.label_probabilities.max()),
            phase=compute_expected_phase(motion, samples.select(samples.motion_indices == motion_index)),
            rate=float(state[RATE]),
            amplitude=float(state[AMPLITUDE]),
            mirrored=is_mirrored(self.model, motion, state),
            posterior=self._build_posterior(target, field),
        )
