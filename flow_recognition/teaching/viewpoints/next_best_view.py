"""Identify the object on the table by next-best-view selection.

An object's entropy map gives the posterior entropy that is expected after observing it from each training direction.
The object is assumed to stand as it did in training, with an unknown yaw. Every sweep is evidence for its identity and
its yaw. Together they select and rotate the entropy maps that predict the entropy after a sweep at an unvisited view.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from flow_recognition.common.probability import compute_entropy, compute_softmax
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.parallax import measure_parallax
from flow_recognition.objects.geometry.sidecar import Sidecar, compute_unit_vectors
from flow_recognition.objects.model.method import LikelihoodModel, ObjectView
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.tracking.detection import detect_largest_object
from flow_recognition.objects.tracking.recognizer import Belief, SequentialPosterior
from flow_recognition.teaching.viewpoints.sweeps import Sweep

_SAME_VIEW_ANGLE_DEG = 3.0
"""Sweeps whose directions are closer than this belong to one view."""
_LOG_FLOOR = 1e-300
_TRUE_CLASS_PROBABILITY_FLOOR = 1e-2
"""Bounds the penalty for a confident wrong answer."""

MAX_SWEEP_COUNT = 12
"""The number of sweeps after which identification ends without a confident answer."""
_CONFIDENT_PROBABILITY = 0.99
"""Stricter than for a hand-held object, which may leave at any moment. This one stays for another sweep."""
_OBSERVATION_INTERVAL_S = 0.1
"""A sweep counts as much as this long of a track: one independent observation."""
_CANDIDATE_OBJECT_COUNT = 8
"""Only the entropy maps of this many most probable objects are evaluated."""
_YAW_HYPOTHESES_DEG = np.arange(0, 360, 10)
_KERNEL_WIDTH_RAD = np.radians(12)
"""Width of the von Mises-Fisher kernel: the angle from a training direction over which the appearance is similar."""
_APPEARANCE_EXPONENT = 2.0
"""A training view's likelihood is its mean squared image error to the negative of this power."""


class EntropyMap:
    """The entropy map of one object, with one entry per training direction. Clips without a sidecar have no entry.

    Attributes:
        directions: Azimuth and elevation in degrees, shape (n, 2).
        views: The training view of every direction.
    """

    def __init__(self, model: ObjectModel, likelihood_model: LikelihoodModel, object_index: int) -> None:
        template = model.objects[object_index]
        vectors = compute_unit_vectors(template.directions)
        is_same_view = vectors @ vectors.T > np.cos(np.radians(_SAME_VIEW_ANGLE_DEG))
        has_direction = is_same_view.diagonal()
        is_duplicate = np.tril(is_same_view, -1).any(axis=1)
        view_indices = np.flatnonzero(has_direction & ~is_duplicate)
        self.directions = template.directions[view_indices]
        self.views = [ObjectView(template.views[index], template.sizes[index]) for index in view_indices]
        # Leave-one-view-out, because a new observation never coincides with a training direction.
        rows = [
            likelihood_model.compute_log_likelihoods(view, None, model.expand_view_mask(object_index, excluded_mask))
            for view, excluded_mask in zip(self.views, is_same_view[view_indices], strict=True)
        ]
        self._log_likelihoods = np.reshape(rows, (len(view_indices), len(model.objects) + 1))
        self._object_index = object_index

    def compute_entropies(self, prior: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the posterior entropy per direction, in nats. A confident wrong answer counts as high entropy.

        Args:
            prior: Probabilities of the model's objects, followed by that of an unknown object.
        """
        posteriors = compute_softmax(np.log(prior + _LOG_FLOOR) + self._log_likelihoods)
        true_class_loss = -np.log(posteriors[:, self._object_index] + _TRUE_CLASS_PROBABILITY_FLOOR)
        return np.asarray(np.maximum(compute_entropy(posteriors), true_class_loss))


class NextBestViewIdentifier:
    """Accumulates evidence from sweeps of one object and selects the next sweep."""

    def __init__(self, model: ObjectModel) -> None:
        self._model = model
        self._likelihood_model = METHODS[model.method](model.objects)
        self._entropy_maps: dict[int, EntropyMap] = {}
        self.reset()

    def reset(self) -> None:
        """Discard the evidence to start on another object. The entropy maps stay cached."""
        self._evidence = SequentialPosterior(len(self._model.objects))
        self._visited_views: list[int] = []
        self._observations: list[tuple[NDArray[np.float64], ObjectView]] = []

    @property
    def is_confident(self) -> bool:
        """Whether the posterior of a trained object exceeds the confidence threshold."""
        return bool(self._evidence.observation_count and self._evidence.posterior[:-1].max() > _CONFIDENT_PROBABILITY)

    def add_sweep(self, frames: Sequence[Frame], sidecar: Sidecar) -> Belief:
        """Update and return the belief with one sweep, an independent observation of an object that no hand holds."""
        evidence = self._evidence
        parallax = measure_parallax(frames, sidecar, self._model.flow)
        self._visited_views.append(sidecar.view)
        method = METHODS[self._model.method]
        detection = detect_largest_object(parallax.field, method, parallax.optics, remove_arms=False)
        if detection:
            # As in a track, weak matches must not add up without bound. The object is at rest, so after the first
            # sweep a view is its own predecessor.
            previous_view = detection.view if self._observations else None
            log_likelihoods = self._likelihood_model.compute_log_likelihoods(detection.view, previous_view)
            evidence.update(log_likelihoods, *method.fusion_params.compute_weights(_OBSERVATION_INTERVAL_S))
            self._observations.append((compute_unit_vectors(np.array(sidecar.direction)), detection.view))
        return Belief.from_posterior(
            self._model, parallax.field.time, evidence.posterior, evidence.observation_count, detection
        )

    def select_next_sweep(self, candidates: Sequence[Sweep]) -> Sweep | None:
        """Return the sweep at an unvisited view with the lowest expected entropy.

        Returns:
            None if the answer is confident, every view has been visited, or `MAX_SWEEP_COUNT` is reached.
        """
        unvisited = [sweep for sweep in candidates if sweep.view_index not in self._visited_views]
        if self.is_confident or not unvisited or len(self._visited_views) >= MAX_SWEEP_COUNT:
            return None
        posterior = self._evidence.posterior
        directions = -np.array([sweep.midpoint_pose[:3, 2] for sweep in unvisited])
        object_indices = np.argsort(-posterior[:-1], kind="stable")[:_CANDIDATE_OBJECT_COUNT].tolist()
        expected_entropies = sum(
            posterior[index] * self._compute_expected_entropies(index, posterior, directions)
            for index in object_indices
        )
        return unvisited[int(np.argmin(expected_entropies))]

    def get_entropy_map(self, object_index: int) -> EntropyMap:
        """Return the entropy map of one of the model's objects. It is computed on first use."""
        if object_index not in self._entropy_maps:
            self._entropy_maps[object_index] = EntropyMap(self._model, self._likelihood_model, object_index)
        return self._entropy_maps[object_index]

    def _compute_expected_entropies(
        self, object_index: int, posterior: NDArray[np.float64], directions: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return the expected entropy for `directions` (unit vectors), given the object and marginalized over yaw."""
        entropy_map = self.get_entropy_map(object_index)
        if not entropy_map.views:
            return np.zeros(len(directions))
        yaw_offsets = np.outer(_YAW_HYPOTHESES_DEG, [1, 0])[:, None]
        rotated_directions = compute_unit_vectors(entropy_map.directions + yaw_offsets)  # (yaw, training view, 3)
        yaw_log_likelihoods = np.zeros(len(_YAW_HYPOTHESES_DEG))
        for direction, observed_view in self._observations:
            image = observed_view.descriptor.astype(np.float32)
            image_errors = [np.square(image - view.descriptor).mean() + 1 for view in entropy_map.views]
            log_kernel = rotated_directions @ direction / _KERNEL_WIDTH_RAD**2
            yaw_log_likelihoods += logsumexp(log_kernel - _APPEARANCE_EXPONENT * np.log(image_errors), axis=1)
            yaw_log_likelihoods -= logsumexp(log_kernel, axis=1)
        view_weights = compute_softmax(np.einsum("yvx,dx->ydv", rotated_directions, directions) / _KERNEL_WIDTH_RAD**2)
        entropies_by_yaw = view_weights @ entropy_map.compute_entropies(posterior)
        return np.asarray(compute_softmax(yaw_log_likelihoods) @ entropies_by_yaw)
