"""Split the training clips into segments, and assign the segments to stratified cross-validation folds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from flow_recognition.events.alignment.flow_cache import CachedFlowClip
from flow_recognition.events.alignment.instance import EventInstance, VariantKey

_MAX_UNSPLIT_FRAME_COUNT = 1500
"""Longer clips are split between instances, so that their segments can be processed in parallel."""


@dataclass(frozen=True, eq=False)
class TrainingSegment:
    """A range of frames of one clip, with the instances that start in it. Cross-validation holds out whole segments.

    A segment of a negative clip has no instances.
    """

    clip: CachedFlowClip
    frames: range
    instances: tuple[EventInstance, ...]

    @property
    def variant_counts(self) -> Counter[VariantKey]:
        """The number of instances of each variant."""
        return Counter(instance.variant_key for instance in self.instances)


def collect_instances(segments: Sequence[TrainingSegment]) -> list[EventInstance]:
    """Return the instances of all `segments`, in order."""
    return [instance for segment in segments for instance in segment.instances]


def count_frames(segments: Sequence[TrainingSegment]) -> int:
    """Return the total frame count of `segments`."""
    return sum(len(segment.frames) for segment in segments)


def split_segments(instances: Sequence[EventInstance]) -> list[TrainingSegment]:
    """Return one segment per clip, but split a clip that is long or has the majority of a variant's instances."""
    instances_by_clip: dict[CachedFlowClip, list[EventInstance]] = defaultdict(list)
    for instance in instances:
        instances_by_clip[instance.clip].append(instance)
    total_counts = Counter(instance.variant_key for instance in instances)

    segments = []
    for clip, clip_instances in instances_by_clip.items():
        clip_instances.sort(key=lambda instance: instance.frames.start)
        segment = TrainingSegment(clip, range(len(clip.times)), tuple(clip_instances))
        has_majority = any(count > max(total_counts[key] / 2, 1) for key, count in segment.variant_counts.items())
        if has_majority or len(segment.frames) > _MAX_UNSPLIT_FRAME_COUNT:
            segments += _split_between_instances(segment)
        else:
            segments.append(segment)
    return segments


def assign_folds(segments: Sequence[TrainingSegment], fold_count: int) -> list[list[TrainingSegment]]:
    """Return at most `fold_count` non-empty folds, each with a similar fraction of every variant.

    A segment is in no fold if holding it out would leave a variant without training instances.
    """
    total_counts = Counter(instance.variant_key for instance in collect_instances(segments))
    folds: list[list[TrainingSegment]] = [[] for _ in range(fold_count)]
    fold_variant_counts: list[Counter[VariantKey]] = [Counter() for _ in range(fold_count)]
    for segment in segments:
        # Choose the fold with the smallest fraction of this segment's variants, then with the fewest segments.
        fold_loads = []
        for fold, variant_counts in zip(folds, fold_variant_counts, strict=True):
            variant_fraction = sum(variant_counts[key] / total_counts[key] for key in segment.variant_counts)
            fold_loads.append((variant_fraction, len(fold)))
        fold_index = fold_loads.index(min(fold_loads))

        held_out_counts = fold_variant_counts[fold_index] + segment.variant_counts
        if all(held_out_counts[key] < total_counts[key] for key in segment.variant_counts):
            folds[fold_index].append(segment)
            fold_variant_counts[fold_index] = held_out_counts
    return [fold for fold in folds if fold]


def add_negative_segments(
    folds: Sequence[list[TrainingSegment]], negative_segments: Sequence[TrainingSegment], fold_count: int
) -> list[list[TrainingSegment]]:
    """Return `folds` with `negative_segments` distributed round-robin over `fold_count` folds.

    Folds are added if `folds` has fewer, so that negatives are held out even if no instance can be.
    """
    negative_folds = [list(negative_segments[index::fold_count]) for index in range(fold_count)]
    merged_folds = [[*fold, *negative_fold] for fold, negative_fold in zip_longest(folds, negative_folds, fillvalue=())]
    return [fold for fold in merged_folds if fold]


def _split_between_instances(segment: TrainingSegment) -> list[TrainingSegment]:
    """Split a whole-clip segment at the midpoint of each gap between instances. Overlapping instances stay together."""
    boundaries = [0]
    latest_stop = segment.instances[0].frames.stop
    for instance in segment.instances[1:]:
        if instance.frames.start >= latest_stop:
            boundaries.append((latest_stop + instance.frames.start) // 2)
        latest_stop = max(latest_stop, instance.frames.stop)
    boundaries.append(segment.frames.stop)

    segments = []
    for start, stop in pairwise(boundaries):
        instances = tuple(instance for instance in segment.instances if start <= instance.frames.start < stop)
        segments.append(TrainingSegment(segment.clip, range(start, stop), instances))
    return segments
