"""The classifier's training set. It is sampled once, and the final classifier and each fold's are fitted to it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.features.patches import PATCH_SIDE, WindowPatches
from flow_recognition.events.features.temporal_filter import CHANNEL_COUNT
from flow_recognition.events.model.classifier import (
    BACKGROUND_CLASS,
    FIRST_EVENT_CLASS,
    Classifier,
    FeatureProjection,
    compress_speeds,
    compute_features,
)
from flow_recognition.events.model.motion_model import MotionModel
from flow_recognition.events.training.augmentation import AugmentationParams
from flow_recognition.events.training.folds import TrainingSegment, collect_instances, count_frames
from flow_recognition.events.training.mlp_training import BATCH_SIZE, MIN_RELATIVE_EMBEDDING_STD, train_mlp
from flow_recognition.events.training.negative_bank import load_pretrained_encoder, train_verifier
from flow_recognition.events.training.synthetic_negatives import WINDOWS_PER_SCENE, generate_background_patches
from flow_recognition.events.training.window_sampler import SamplingParams, WindowSampler
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.settings import TrainingSettings

# Size of the training set
_TARGET_AUGMENTED_FRAME_COUNT = 12_000
"""The number of augmented passes is chosen to give about this many frames."""
_MIN_PASS_COUNT = 2
_MAX_AUGMENTED_FRAME_COUNT = 75_000
"""Beyond this, frames are subsampled at random."""
_TARGET_POSITIVE_COUNT = 20_000
_POSITIVES_PER_FRAME_RANGE = (4, 24)
_MAX_LABEL_OVERSAMPLING = 4
_SYNTHETIC_NEGATIVE_FRACTION = 0.12
"""Windows of synthetic background flow per window from the clips."""

# Dependence on the number of examples
_FEW_SHOT_EXAMPLE_COUNT = 8
"""With at most this many examples per label, the augmentation strength is 1."""
_IDLE_TO_POSITIVE_RATIO = 2
_FEW_SHOT_IDLE_FRACTION = 0.015
"""The fraction of the idle windows that remains at augmentation strength 1."""
_MAX_IDLE_WINDOWS_PER_FRAME = 2

# Classes
_PHASE_CLASS_DURATION_S = 0.045
_PHASE_CLASS_COUNT_RANGE = (2, 14)

# Feature projection
_FLOW_COMPONENT_COUNT = 32
_SPEED_COMPONENT_COUNT = 16
_PCA_FRAME_COUNT = 1500
_PCA_SEGMENT_OVERSAMPLING = 4
"""The PCA's frames are spread over this many times the segments that would contain them."""
_MIN_PCA_SEGMENT_COUNT = 40
_REFERENCE_TO_RMS_SPEED_RATIO = 0.5

# Optimization
_HIDDEN_LAYER_SIZES = (256, 192)
_EPOCH_COUNT = 8
_MIN_STEP_COUNT = 300

# Keys of the independent random streams that are derived from the seed
_AUGMENTATION_STREAM = 0
_SYNTHETIC_NEGATIVE_STREAM = 1
_PCA_STREAM = 2

_NO_SEGMENT = -1
"""The segment index of synthetic negatives, which are never held out."""

_LabelledFeatures = tuple[NDArray[np.float16], IndexArray]
"""Features of shape (windows, features), and each window's class."""


class TrainingSet:
    """Features and classes of augmented windows from all segments, and of synthetic negatives.

    Args:
        motions: The motion model of each variant of each label.
        aspect: Width over height of every window.
        segments: The training data, with aligned instances.
        settings: Gives the seed and the number of hard negatives per frame.
        executor: Runs the sampling jobs and reports their progress.
    """

    def __init__(
        self,
        motions: Sequence[MotionModel],
        aspect: float,
        segments: Sequence[TrainingSegment],
        settings: TrainingSettings,
        executor: BatchExecutor,
    ) -> None:
        self._segments = segments
        self._seed = settings.seed
        self._encoder = load_pretrained_encoder()
        labelled_segments = [segment for segment in segments if segment.instances]
        frame_count = count_frames(labelled_segments)
        pass_count = max(round(_TARGET_AUGMENTED_FRAME_COUNT / frame_count), _MIN_PASS_COUNT)
        self._frame_keep_probability = min(_MAX_AUGMENTED_FRAME_COUNT / (pass_count * frame_count), 1)
        self._params = _choose_sampling_params(motions, aspect, labelled_segments, pass_count, settings.misses)
        self._sampler = WindowSampler(self._params)
        positive_patches = self._sample_positive_patches(labelled_segments)
        self._projection = _fit_projection(positive_patches.flow)

        # Footage without events gets a single pass.
        jobs = [
            (segment_index, pass_index)
            for segment_index, segment in enumerate(segments)
            for pass_index in range(pass_count if segment.instances else 1)
        ]
        chunks = executor.map("Augmenting data", self._sample_augmented_pass, jobs, use_processes=True)
        window_count = sum(len(classes) for _, classes in chunks)
        scene_count = max(int(_SYNTHETIC_NEGATIVE_FRACTION * window_count / WINDOWS_PER_SCENE), 1)
        sample_negatives = partial(self._sample_synthetic_negatives, positive_patches.appearance)
        chunks += executor.map("Generating negatives", sample_negatives, range(scene_count))

        chunk_segment_indices = [segment_index for segment_index, _ in jobs] + [_NO_SEGMENT] * scene_count
        self._segment_indices = np.repeat(chunk_segment_indices, [len(classes) for _, classes in chunks])
        self._features = np.concatenate([features for features, _ in chunks])
        self._classes = np.concatenate([classes for _, classes in chunks])

    def fit_classifier(self, held_out: Collection[TrainingSegment] = ()) -> Classifier:
        """Train a classifier on all windows except those from the `held_out` segments."""
        held_out_indices = [index for index, segment in enumerate(self._segments) if segment in held_out]
        training_indices = np.flatnonzero(~np.isin(self._segment_indices, held_out_indices))
        class_offsets = self._params.class_offsets
        class_count = int(class_offsets[-1])
        network = train_mlp(
            self._features,
            self._classes,
            training_indices,
            hidden_sizes=_HIDDEN_LAYER_SIZES,
            class_count=class_count,
            step_count=max(int(_EPOCH_COUNT * len(training_indices) / BATCH_SIZE), _MIN_STEP_COUNT),
            input_noise_std=self._params.augmentation.input_noise_std,
            seed=self._seed,
            min_relative_std=MIN_RELATIVE_EMBEDDING_STD,
        )

        classes = self._classes[training_indices]
        log_speeds = self._features[training_indices, -1]
        class_sizes = np.bincount(classes, minlength=class_count)
        class_log_speeds = np.bincount(classes, log_speeds, class_count) / class_sizes.clip(1)

        is_positive = classes >= FIRST_EVENT_CLASS
        positive_embeddings = self._features[training_indices[is_positive], : self._encoder.embedding_size]
        motion_indices = np.searchsorted(class_offsets, classes[is_positive], side="right") - 1
        return Classifier(
            projection=self._projection,
            network=network,
            class_offsets=class_offsets,
            class_log_speeds=class_log_speeds.astype(np.float32),
            encoder=self._encoder,
            verifier=train_verifier(positive_embeddings, motion_indices, self._seed),
        )

    def _sample_augmented_pass(self, job: tuple[int, int]) -> _LabelledFeatures:
        segment_index, pass_index = job
        rng = np.random.default_rng([self._seed, _AUGMENTATION_STREAM, segment_index, pass_index])
        batches = self._sampler.sample_augmented_windows(self._segments[segment_index], rng)
        return self._project_patches(batch for batch in batches if rng.random() < self._frame_keep_probability)

    def _sample_synthetic_negatives(self, appearances: Float32Array, scene_index: int) -> _LabelledFeatures:
        """Return windows of random flow. They get the `appearances` of positives, so that only the flow tells."""
        rng = np.random.default_rng([self._seed, _SYNTHETIC_NEGATIVE_STREAM, scene_index])
        flow = np.concatenate(list(generate_background_patches(self._projection.reference_speed, rng)))
        patches = WindowPatches(flow, appearances[rng.integers(len(appearances), size=len(flow))])
        return self._project_patches([(patches, np.full(len(flow), BACKGROUND_CLASS))])

    def _project_patches(self, batches: Iterable[tuple[WindowPatches, IndexArray]]) -> _LabelledFeatures:
        """Convert any number of (patches, classes) batches to one array of features and one of classes."""
        feature_count = self._encoder.embedding_size + self._projection.feature_count
        feature_batches = [np.zeros((0, feature_count), np.float16)]
        class_batches = [np.zeros(0, np.int64)]
        for patches, classes in batches:
            feature_batches.append(compute_features(patches, self._projection, self._encoder).astype(np.float16))
            class_batches.append(classes)
        return np.concatenate(feature_batches), np.concatenate(class_batches)

    def _sample_positive_patches(self, segments: Sequence[TrainingSegment]) -> WindowPatches:
        """Return the patches of the positive windows in a random subset of the frames; one appearance a frame."""
        rng = np.random.default_rng([self._seed, _PCA_STREAM])
        segment_count = len(segments)
        labelled_frame_count = sum(len(instance.frames) for instance in collect_instances(segments))
        frame_fraction = min(_PCA_FRAME_COUNT / labelled_frame_count, 1)
        max_segment_count = max(int(_PCA_SEGMENT_OVERSAMPLING * frame_fraction * segment_count), _MIN_PCA_SEGMENT_COUNT)
        segment_indices = rng.permutation(segment_count)[:max_segment_count]
        keep_probability = frame_fraction * segment_count / len(segment_indices)

        flows = []
        appearances = []
        for index in segment_indices:
            for patches, classes in self._sampler.sample_augmented_windows(segments[index], rng):
                if rng.random() < keep_probability:
                    flows.append(patches.flow[classes >= FIRST_EVENT_CLASS])
                    appearances.append(patches.appearance[classes >= FIRST_EVENT_CLASS][:1])
        return WindowPatches(np.concatenate(flows), np.concatenate(appearances))


def _fit_projection(patches: Float32Array) -> FeatureProjection:
    """Fit basis flows and basis speed maps to `patches` by uncentred principal component analysis (PCA).

    These are the spatial models of Black 1999, section 3, but shared by all labels.
    """
    flow_size = 2 * PATCH_SIDE * PATCH_SIDE
    data_matrix = patches.reshape(-1, CHANNEL_COUNT * PATCH_SIDE * PATCH_SIDE)
    rms_speed = float(np.sqrt(np.square(data_matrix[:, flow_size:]).mean()))
    reference_speed = rms_speed * _REFERENCE_TO_RMS_SPEED_RATIO + 1e-6
    data_matrix = compress_speeds(data_matrix, np.float32(reference_speed))

    flow_basis = _compute_principal_components(data_matrix[:, :flow_size], _FLOW_COMPONENT_COUNT)
    speed_basis = _compute_principal_components(data_matrix[:, flow_size:], _SPEED_COMPONENT_COUNT)
    basis = np.zeros((data_matrix.shape[1], _FLOW_COMPONENT_COUNT + _SPEED_COMPONENT_COUNT), np.float32)
    basis[:flow_size, :_FLOW_COMPONENT_COUNT] = flow_basis
    basis[flow_size:, _FLOW_COMPONENT_COUNT:] = speed_basis
    return FeatureProjection(reference_speed, basis)


def _compute_principal_components(data_matrix: Float32Array, component_count: int) -> Float32Array:
    """Return the leading components of the rows of `data_matrix` as columns, in order of decreasing energy."""
    _, eigenvectors = np.linalg.eigh(data_matrix.T @ data_matrix)
    return np.asarray(eigenvectors[:, ::-1][:, :component_count])


def _choose_sampling_params(
    motions: Sequence[MotionModel],
    aspect: float,
    segments: Sequence[TrainingSegment],
    pass_count: int,
    negatives_per_frame: int,
) -> SamplingParams:
    """Choose the classes, the window counts and the augmentation strength for the amount of training data."""
    frame_counts_by_label: Counter[str] = Counter()
    for instance in collect_instances(segments):
        frame_counts_by_label[instance.label] += len(instance.frames)
    labelled_frame_count = frame_counts_by_label.total()
    unlabelled_frame_count = max(count_frames(segments) - labelled_frame_count, 1)

    phase_class_counts = [
        np.clip(round(motion.duration / _PHASE_CLASS_DURATION_S), *_PHASE_CLASS_COUNT_RANGE) for motion in motions
    ]

    # Class balancing: a label with few frames is oversampled by the square root of its deficit.
    target_per_frame = _TARGET_POSITIVE_COUNT / (labelled_frame_count * pass_count)
    base_per_frame = float(np.clip(target_per_frame, *_POSITIVES_PER_FRAME_RANGE))
    mean_frame_count = labelled_frame_count / len(frame_counts_by_label)
    positives_per_frame = {
        label: base_per_frame * min((mean_frame_count / frame_count) ** 0.5, _MAX_LABEL_OVERSAMPLING)
        for label, frame_count in frame_counts_by_label.items()
    }

    mean_example_count = sum(motion.example_count for motion in motions) / len(frame_counts_by_label)
    augmentation_strength = float(min(_FEW_SHOT_EXAMPLE_COUNT / mean_example_count, 1))

    # With few examples the network would memorize the unlabelled frames as idle, including any unannotated event.
    idle_ratio = _IDLE_TO_POSITIVE_RATIO * _FEW_SHOT_IDLE_FRACTION**augmentation_strength
    idle_windows_per_frame = idle_ratio * base_per_frame * labelled_frame_count / unlabelled_frame_count

    return SamplingParams(
        motions=motions,
        aspect=aspect,
        class_offsets=np.cumsum([FIRST_EVENT_CLASS, *phase_class_counts]),
        positives_per_frame=positives_per_frame,
        idle_windows_per_frame=min(idle_windows_per_frame, _MAX_IDLE_WINDOWS_PER_FRAME),
        negatives_per_frame=negatives_per_frame,
        augmentation=AugmentationParams.from_strength(augmentation_strength),
    )
