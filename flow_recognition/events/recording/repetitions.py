"""Find the sequence of motion segments that a recording repeats.

Pauses cannot separate repetitions, because a hold within a gesture is often longer than the pause after it. Instead
every short sequence of segments is tried as a template, and the template whose matches explain the most motion is
selected. Sequences are parameterized by cumulative motion energy instead of time, so the comparison is invariant to
speed and pauses.

A sequence is a `range` of segment indices.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.recording.motion_energy import EPSILON, MotionEnergy, MotionSegment

# Candidate sequences.
MIN_REPETITION_DURATION_S = 0.2
_MAX_REPETITION_DURATION_S = 12.0
_MAX_SEGMENTS_PER_REPETITION = 24
_MAX_TEMPLATE_COUNT = 600

# The descriptor of a sequence.
_BIN_COUNT = 6
"""A sequence is described by its flow in this many bins of equal cumulative energy."""
_MEAN_SUBTRACTION_FRACTION = 0.7

# Matching. A match is credited with its correlation above chance, up to the saturation level.
_CHANCE_CORRELATION = 0.25
_MIN_MATCH_CORRELATION = 0.55
_SATURATION_CORRELATION = 0.92
_LOG_MAGNITUDE_SIGMA = 1.2
"""The standard deviation of the log magnitude ratio of two matching sequences."""

# Selection.
_NEAR_BEST_SCORE_FRACTION = 0.9
"""Templates with at least this fraction of the best score are ranked by their number of matches."""
_MIN_TRIM_CORRELATION_GAIN = 0.05
_MIN_GROUP_PAUSE_RATIO = 1.5
_GROUP_PAUSE_MARGIN_S = 0.2


class _SequenceFeatures(NamedTuple):
    """The features of N sequences.

    Attributes:
        descriptors: Shape (N, features); every row has unit length.
        log_magnitudes: The logarithm of the integrated motion energy.
        weights: The contribution of a matched sequence to a template's score.
    """

    descriptors: Float32Array
    log_magnitudes: NDArray[np.float64]
    weights: NDArray[np.float64]


class _TemplateMatches(NamedTuple):
    """The best set of non-overlapping matches of each template.

    Attributes:
        scores: The score of each set.
        counts: The number of matches in each set.
        lengths: Shape (segments, templates), for backtracking: the length of the match that ends at a segment, or 0.
    """

    scores: NDArray[np.float64]
    counts: NDArray[np.intp]
    lengths: NDArray[np.intp]


def find_repetitions(motion: MotionEnergy, segments: Sequence[MotionSegment], expected_count: int) -> list[range]:
    """Return the segment indices of each repetition. There are either none or at least two."""
    candidates_by_end = _list_candidates(segments)
    if not any(candidates_by_end):
        return []
    extractor = _SequenceFeatureExtractor(motion, segments)
    matches = _match_templates(extractor, candidates_by_end)
    scores = matches.scores * (matches.counts > 1)
    if not scores.any():
        return []

    def select_matches(count: int) -> list[range]:
        template_index = np.argmax(scores * (matches.counts == count))
        return _backtrack_matches(matches.lengths[:, template_index])

    near_best_counts = matches.counts[scores >= _NEAR_BEST_SCORE_FRACTION * scores.max()]
    repetitions = select_matches(int(near_best_counts.max()))
    if expected_count in near_best_counts:
        expected_repetitions = select_matches(expected_count)
        # Six nods count as three double nods only if the pauses group them that way.
        if len(repetitions) < 2 * expected_count or _is_grouped(repetitions, expected_repetitions, segments):
            repetitions = expected_repetitions
    return [_trim_repetition(repetition, repetitions, candidates_by_end, extractor) for repetition in repetitions]


class _SequenceFeatureExtractor:
    """Computes the features of any sequence in constant time, from cumulative sums."""

    def __init__(self, motion: MotionEnergy, segments: Sequence[MotionSegment]) -> None:
        self._segments = segments
        frame_magnitudes = (motion.energies * motion.intervals).astype(np.float32)
        self._cumulative_magnitudes = np.r_[0, np.cumsum(frame_magnitudes + EPSILON, dtype=np.float64)]
        weighted_descriptors = motion.descriptors * frame_magnitudes[:, None]
        self._cumulative_descriptors = np.cumsum(np.pad(weighted_descriptors, ((1, 0), (0, 0))), axis=0)
        # A geometric mean: by magnitude alone a walk would outweigh a gesture, and by duration alone swaying would.
        weights = [np.sqrt(segment.magnitude * (segment.end - segment.start)) for segment in segments]
        self._cumulative_weights = np.r_[0, np.cumsum(weights)]

    def compute_features(self, sequences: Sequence[range]) -> _SequenceFeatures:
        """Return the features of `sequences`."""
        start_frames = [self._segments[sequence[0]].frames.start for sequence in sequences]
        stop_frames = [self._segments[sequence[-1]].frames.stop for sequence in sequences]
        start_magnitudes = self._cumulative_magnitudes[start_frames]
        stop_magnitudes = self._cumulative_magnitudes[stop_frames]
        bin_edges = np.linspace(start_magnitudes, stop_magnitudes, _BIN_COUNT + 1).T
        edge_frames = np.searchsorted(self._cumulative_magnitudes, bin_edges)
        edge_frames = edge_frames.clip(max=len(self._cumulative_descriptors) - 1)
        binned_flow = np.diff(self._cumulative_descriptors[edge_frames], axis=1)
        # All long sequences of an active subject have a similar mean, so only their time course discriminates.
        centred_flow = binned_flow - _MEAN_SUBTRACTION_FRACTION * binned_flow.mean(axis=1, keepdims=True)
        descriptors = np.asarray(centred_flow, np.float32).reshape(len(sequences), -1)
        descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True) + EPSILON
        start_weights = self._cumulative_weights[[sequence.start for sequence in sequences]]
        stop_weights = self._cumulative_weights[[sequence.stop for sequence in sequences]]
        return _SequenceFeatures(descriptors, np.log(stop_magnitudes - start_magnitudes), stop_weights - start_weights)


def _list_candidates(segments: Sequence[MotionSegment]) -> list[list[range]]:
    """Return, for each segment, the sequences that end with it and can be a repetition."""
    candidates_by_end = []
    for stop in range(1, len(segments) + 1):
        min_start = max(stop - _MAX_SEGMENTS_PER_REPETITION, 0)
        candidates = [range(start, stop) for start in range(min_start, stop) if _is_candidate(segments[start:stop])]
        candidates_by_end.append(candidates)
    return candidates_by_end


def _is_candidate(segments: Sequence[MotionSegment]) -> bool:
    """Return whether consecutive `segments` have a valid duration, and start and end with significant motion."""
    duration_s = segments[-1].end - segments[0].start
    if not MIN_REPETITION_DURATION_S <= duration_s <= _MAX_REPETITION_DURATION_S:
        return False
    max_magnitude = max(segment.magnitude for segment in segments)
    return segments[0].is_significant(max_magnitude) and segments[-1].is_significant(max_magnitude)


def _select_templates(candidates_by_end: Sequence[Sequence[range]]) -> list[range]:
    """Return about `_MAX_TEMPLATE_COUNT` candidates at most, by subsampling their end segments."""
    candidate_lists = [candidates for candidates in candidates_by_end if candidates]
    stride = ceil(sum(map(len, candidate_lists)) / _MAX_TEMPLATE_COUNT)
    return list(chain.from_iterable(candidate_lists[stride // 2 :: stride]))


def _match_templates(
    extractor: _SequenceFeatureExtractor, candidates_by_end: Sequence[Sequence[range]]
) -> _TemplateMatches:
    """Find the best non-overlapping matches of all templates at once, by weighted interval scheduling."""
    templates = extractor.compute_features(_select_templates(candidates_by_end))
    template_indices = np.arange(len(templates.weights))
    # Row `stop` of each table holds the optimum over the first `stop` segments.
    table_shape = (len(candidates_by_end) + 1, len(template_indices))
    scores = np.zeros(table_shape)
    counts = np.zeros(table_shape, np.intp)
    lengths = np.zeros(table_shape, np.intp)
    for stop, candidates in enumerate(candidates_by_end, 1):
        scores[stop] = scores[stop - 1]
        counts[stop] = counts[stop - 1]
        if not candidates:
            continue
        features = extractor.compute_features(candidates)
        starts = np.array([candidate.start for candidate in candidates])
        correlations = _compute_correlation(features, templates)
        gains = features.weights[:, None] * (correlations.clip(max=_SATURATION_CORRELATION) - _CHANCE_CORRELATION)
        candidate_scores = np.where(correlations >= _MIN_MATCH_CORRELATION, scores[starts] + gains, 0)
        best_starts = starts[candidate_scores.argmax(axis=0)]
        best_scores = candidate_scores.max(axis=0)
        is_improved = best_scores > scores[stop]
        scores[stop, is_improved] = best_scores[is_improved]
        counts[stop, is_improved] = counts[best_starts, template_indices][is_improved] + 1
        lengths[stop, is_improved] = stop - best_starts[is_improved]
    # A template's match with itself is no evidence, so its gain is replaced by the mean gain of the other matches.
    self_match_gains = templates.weights * (_SATURATION_CORRELATION - _CHANCE_CORRELATION)
    other_match_gains = (scores[-1] - self_match_gains).clip(0)
    match_counts = counts[-1]
    corrected_scores = other_match_gains * match_counts / (match_counts - 1).clip(1)
    return _TemplateMatches(corrected_scores, match_counts, lengths[1:])


def _compute_correlation(first: _SequenceFeatures, second: _SequenceFeatures) -> NDArray[np.float64]:
    """Return the pairwise correlations of descriptors, attenuated by a Gaussian of the log magnitude ratio."""
    log_ratios = first.log_magnitudes[:, None] - second.log_magnitudes
    attenuation = np.exp(-0.5 * (log_ratios / _LOG_MAGNITUDE_SIGMA) ** 2)
    return np.asarray(first.descriptors @ second.descriptors.T * attenuation)


def _trim_repetition(
    repetition: range,
    repetitions: Sequence[range],
    candidates_by_end: Sequence[Sequence[range]],
    extractor: _SequenceFeatureExtractor,
) -> range:
    """Remove unrelated segments at the ends of `repetition`, which raise its score but lower its correlation."""
    subsequences: list[range] = []
    for end_index in repetition:
        subsequences += [sequence for sequence in candidates_by_end[end_index] if sequence.start >= repetition.start]
    other_features = extractor.compute_features([other for other in repetitions if other != repetition])
    correlations = _compute_correlation(extractor.compute_features(subsequences), other_features).mean(axis=1)
    untrimmed_correlation = correlations[subsequences.index(repetition)]
    if correlations.max() > untrimmed_correlation + _MIN_TRIM_CORRELATION_GAIN:
        return subsequences[int(correlations.argmax())]
    return repetition


def _backtrack_matches(lengths: NDArray[np.intp]) -> list[range]:
    """Return the matches, in order, from one column of `_TemplateMatches.lengths`."""
    matches = []
    stop = len(lengths)
    while stop:
        length = int(lengths[stop - 1])
        if length:
            matches.append(range(stop - length, stop))
        stop -= max(length, 1)
    return matches[::-1]


def _is_grouped(repetitions: Sequence[range], groups: Sequence[range], segments: Sequence[MotionSegment]) -> bool:
    """Return whether the pauses between `groups` are clearly longer than those between the repetitions in a group."""
    inner_pauses = []
    for group in groups:
        members = [repetition for repetition in repetitions if repetition[0] in group]
        inner_pauses += _compute_pauses(members, segments)
    if not inner_pauses:
        return True
    min_pause_s = _MIN_GROUP_PAUSE_RATIO * float(np.median(inner_pauses)) + _GROUP_PAUSE_MARGIN_S
    return min(_compute_pauses(groups, segments)) > min_pause_s


def _compute_pauses(sequences: Sequence[range], segments: Sequence[MotionSegment]) -> list[float]:
    """Return the seconds between consecutive `sequences`."""
    return [segments[later[0]].start - segments[earlier[-1]].end for earlier, later in pairwise(sequences)]
