"""Sample the classifier's training windows: positives on the instances, and hard negatives around and away from them.

Each pass over a segment applies new random data augmentation. Window positions are stored as sample states, of shape
(STATE_DIM, windows), in which only the position, extent and facing are set.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.alignment.flow_cache import CachedFlowClip
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.motion_fitting import compute_mirror_correlation, index_variants
from flow_recognition.events.features.motion_context import compute_motion_map
from flow_recognition.events.features.patches import APPEARANCE_PATCH_SIDE, PATCH_SIDE, WindowPatches
from flow_recognition.events.features.temporal_filter import TemporalFilterBank
from flow_recognition.events.filter.motion_map_sampling import sample_windows_from_motion_map
from flow_recognition.events.filter.particles import EXTENT, FACING, STATE_DIM, X, Y
from flow_recognition.events.filter.spatial_hash import compute_windows
from flow_recognition.events.model.classifier import BACKGROUND_CLASS, IDLE_CLASS
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.training.augmentation import AugmentationParams, augment_patches, make_hard_negatives
from flow_recognition.events.training.folds import TrainingSegment
from flow_recognition.events.training.playback import play_time_warped

_MIN_NEGATIVE_OFFSET_EXTENTS = 0.22
_MIN_NEGATIVE_LOG_SCALE_RATIO = 0.4
"""A window within both of these limits of an instance is too close to be a negative."""
_MAX_ASYMMETRIC_CORRELATION = 0.3
"""If a motion correlates less with its mirror image, a window on it with the wrong facing is a negative."""
_PARTIAL_VISIBILITY_MARGIN_S = 1.5
"""For this long before and after a translating instance, the subject may be partly in view."""
_WINDOWS_PER_NEGATIVE_FRAME = 12
"""In footage without any event."""


@dataclass(frozen=True)
class SamplingParams:
    """The parameters shared by all passes over the training data.

    Attributes:
        motions: The motion model of each variant of each label.
        aspect: Width over height of every window.
        class_offsets: Motion `i` has the classes from `class_offsets[i]` up to `class_offsets[i + 1]`.
        positives_per_frame: By label, the mean number of windows on an active instance.
        idle_windows_per_frame: The mean number of windows on the subject between instances.
        negatives_per_frame: The number of candidate hard negatives of each kind: birth proposals and near misses.
        augmentation: The distributions of data augmentation.
    """

    motions: Sequence[MotionModel]
    aspect: float
    class_offsets: IndexArray
    positives_per_frame: dict[str, float]
    idle_windows_per_frame: float
    negatives_per_frame: int
    augmentation: AugmentationParams


class WindowSampler:
    """Draws labelled, augmented flow patches from training segments."""

    def __init__(self, params: SamplingParams) -> None:
        self._params = params
        self._motion_indices = index_variants(params.motions)
        self._relative_extents = np.array([motion.extent for motion in params.motions])
        self._is_facing_discriminative = [
            motion.mirror_invariant and compute_mirror_correlation(motion) < _MAX_ASYMMETRIC_CORRELATION
            for motion in params.motions
        ]

    def sample_augmented_windows(
        self, segment: TrainingSegment, rng: np.random.Generator
    ) -> Iterator[tuple[WindowPatches, IndexArray]]:
        """Make one augmented pass over `segment`.

        Yields:
            For each frame with windows: their patches and classes.
        """
        augmentation = self._params.augmentation
        for frame_index, temporal_filter, appearance_filter in play_time_warped(segment, augmentation, rng):
            if segment.instances:
                anchors = _find_anchor_instances(segment, frame_index)
                if not anchors:
                    continue
                states, classes = self._sample_labelled_states(anchors, frame_index, temporal_filter, rng)
            else:
                states = self._sample_proposals(segment.clip, temporal_filter, _WINDOWS_PER_NEGATIVE_FRAME, rng)
                states[FACING] = rng.choice([-1, 1], _WINDOWS_PER_NEGATIVE_FRAME)
                classes = np.full(_WINDOWS_PER_NEGATIVE_FRAME, BACKGROUND_CLASS)
            if not len(classes):
                continue

            windows_px = compute_windows(states, self._params.aspect)
            windows_px[:, 2:] *= rng.lognormal(0, augmentation.log_side_std, (len(windows_px), 2))
            windows = windows_px / np.float32(segment.clip.block_size_px)
            flow = augment_patches(temporal_filter.pool_patches(windows, PATCH_SIDE), augmentation, rng)
            appearance = appearance_filter.pool_patches(windows, APPEARANCE_PATCH_SIDE)
            appearance[rng.random(len(classes)) < augmentation.appearance_dropout_probability] = 0

            is_hard_negative = rng.random(len(classes)) < augmentation.hard_negative_fraction
            flow[is_hard_negative] = make_hard_negatives(flow[is_hard_negative], augmentation, rng)
            classes[is_hard_negative] = BACKGROUND_CLASS
            yield WindowPatches(flow, appearance), classes

    def _sample_labelled_states(
        self,
        anchors: list[EventInstance],
        frame_index: int,
        temporal_filter: TemporalFilterBank,
        rng: np.random.Generator,
    ) -> tuple[Float32Array, IndexArray]:
        """Return the states and classes of one frame's windows: the negatives, then those on each anchor."""
        subject_samples = [self._sample_subject_states(instance, frame_index, rng) for instance in anchors]
        subject_states, subject_classes = zip(*subject_samples, strict=True)
        negative_states = self._sample_negative_states(anchors, frame_index, temporal_filter, rng)
        negative_classes = np.full(negative_states.shape[1], BACKGROUND_CLASS)
        states = np.concatenate([negative_states, *subject_states], axis=1)
        return states, np.concatenate([negative_classes, *subject_classes])

    def _sample_subject_states(
        self, instance: EventInstance, frame_index: int, rng: np.random.Generator
    ) -> tuple[Float32Array, IndexArray]:
        """Return jittered windows on `instance`, with their phase classes if it is active, otherwise the idle class."""
        params = self._params
        augmentation = params.augmentation
        is_active = frame_index in instance.frames
        mean_count = params.positives_per_frame[instance.label] if is_active else params.idle_windows_per_frame
        window_count = int(mean_count + rng.random())  # Stochastic rounding
        states = self._build_true_states(instance, frame_index, window_count)
        _jitter_states(states, augmentation.position_std_extents, augmentation.log_scale_std, rng)
        if not is_active:
            return states, np.full(window_count, IDLE_CLASS)

        motion_index = self._motion_indices[instance.variant_key]
        first_class = params.class_offsets[motion_index]
        class_count = params.class_offsets[motion_index + 1] - first_class
        phase = instance.phases[frame_index - instance.frames.start]
        label_noise = rng.normal(0, augmentation.phase_noise_std_classes, window_count)
        phase_bins = np.floor(phase * class_count + label_noise).astype(np.int64)
        if params.motions[motion_index].cyclic:
            return states, first_class + phase_bins % class_count
        return states, first_class + phase_bins.clip(0, class_count - 1)

    def _sample_negative_states(
        self,
        anchors: list[EventInstance],
        frame_index: int,
        temporal_filter: TemporalFilterBank,
        rng: np.random.Generator,
    ) -> Float32Array:
        """Return hard negatives: windows that the tracker's birth proposal would draw, and near misses."""
        augmentation = self._params.augmentation
        count = self._params.negatives_per_frame
        proposals = self._sample_proposals(anchors[0].clip, temporal_filter, count, rng)
        near_misses = self._build_true_states(anchors[0], frame_index, count)
        _jitter_states(
            near_misses, augmentation.near_miss_position_std_extents, augmentation.near_miss_log_scale_std, rng
        )
        states = np.concatenate([proposals, near_misses], axis=1)
        states[FACING] = rng.choice([-1, 1], states.shape[1])

        # Discard the candidates that happen to match an instance.
        is_negative = np.ones(states.shape[1], bool)
        for instance in anchors:
            true_state = self._build_true_states(instance, frame_index, 1)
            offsets_px = np.hypot(states[X] - true_state[X], states[Y] - true_state[Y])
            has_wrong_position = offsets_px > _MIN_NEGATIVE_OFFSET_EXTENTS * true_state[EXTENT]
            has_wrong_scale = np.abs(np.log(states[EXTENT] / true_state[EXTENT])) > _MIN_NEGATIVE_LOG_SCALE_RATIO
            motion_index = self._motion_indices[instance.variant_key]
            has_wrong_facing = self._is_facing_discriminative[motion_index] & (states[FACING] != instance.facing)
            is_negative &= has_wrong_position | has_wrong_scale | has_wrong_facing
        return states[:, is_negative]

    def _sample_proposals(
        self, clip: CachedFlowClip, temporal_filter: TemporalFilterBank, count: int, rng: np.random.Generator
    ) -> Float32Array:
        """Return windows as the tracker's birth proposal draws them, without a facing."""
        extents_px = rng.choice(self._relative_extents, count) * clip.image_height
        return sample_windows_from_motion_map(compute_motion_map(temporal_filter), clip.block_size_px, extents_px, rng)

    def _build_true_states(self, instance: EventInstance, frame_index: int, count: int) -> Float32Array:
        """Return `count` copies of the ground-truth window of `instance` in its frame nearest to `frame_index`."""
        index_in_instance = np.clip(frame_index - instance.frames.start, 0, len(instance.frames) - 1)
        states = np.zeros((STATE_DIM, count), np.float32)
        states[[X, Y]] = instance.centres[index_in_instance, :, None]
        states[EXTENT] = instance.compute_extent(self._params.aspect)
        states[FACING] = instance.facing
        return states


def _jitter_states(
    states: Float32Array, position_std_extents: float, log_scale_std: float, rng: np.random.Generator
) -> None:
    """Add random position and scale errors to `states` in place."""
    count = states.shape[1]
    states[X : Y + 1] += states[EXTENT] * rng.normal(0, position_std_extents, (2, count))
    states[EXTENT] *= rng.lognormal(0, log_scale_std, count)


def _find_anchor_instances(segment: TrainingSegment, frame_index: int) -> list[EventInstance]:
    """Return the instances that give the subject's position: the active ones, or else the nearest in time.

    The list is empty while a translating subject may be partly in view, because the class of such frames is unknown.
    """
    active_instances = [instance for instance in segment.instances if frame_index in instance.frames]
    if active_instances:
        return active_instances

    def count_frames_to(instance: EventInstance) -> int:
        return min(abs(frame_index - instance.frames[0]), abs(frame_index - instance.frames[-1]))

    nearest = min(segment.instances, key=count_frames_to)
    example = nearest.example
    time = segment.clip.times[frame_index]
    if example.start is None or example.end is None:
        is_adjacent = min(abs(time - nearest.start), abs(time - nearest.end)) < _PARTIAL_VISIBILITY_MARGIN_S
    else:
        is_adjacent = example.start <= time <= example.end
    return [] if nearest.is_translating and is_adjacent else [nearest]
