"""The method of Arbel 2000, sections 2 and 3: one Gaussian for each object in a PCA subspace of flow magnitudes."""

import math
from collections.abc import Sequence
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.field import FlowField
from flow_recognition.objects.descriptors.components import ByteMask
from flow_recognition.objects.model.method import FusionParams, LikelihoodModel, ObjectView
from flow_recognition.objects.model.object_model import ObjectTemplate

EIGENVECTOR_COUNT = 20
_DESCRIPTOR_SIZE_PX = 32
_RIDGE_FRACTION = 1e-3
"""Of the mean variance. It keeps the covariance of an object with few views invertible."""


class Eigenflow(LikelihoodModel):
    """The paper's `LikelihoodModel`. Evidence does not decay, and there is no unknown-object hypothesis."""

    fusion_params: ClassVar[FusionParams] = FusionParams(
        observation_rate_hz=math.inf, time_constant_s=math.inf, convergence_entropy=1e-6, min_label_probability=0
    )
    descriptor_shape: ClassVar[tuple[int, ...]] = (_DESCRIPTOR_SIZE_PX, _DESCRIPTOR_SIZE_PX)
    removes_arms: ClassVar[bool] = False
    needs_frames: ClassVar[bool] = False

    def __init__(self, templates: Sequence[ObjectTemplate]) -> None:
        # Principal component analysis of the views of all objects.
        object_vectors = [template.views.reshape(len(template.views), -1) for template in templates]
        self._mean = np.concatenate(object_vectors).mean(axis=0)
        scatter = sum((vectors - self._mean).T @ (vectors - self._mean) for vectors in object_vectors)
        view_count = sum(map(len, object_vectors))
        eigenvalues, eigenvectors = np.linalg.eigh(np.asarray(scatter) / view_count)
        self._basis = eigenvectors[:, -EIGENVECTOR_COUNT:]

        # One Gaussian for each object.
        object_coefficients = [(vectors - self._mean) @ self._basis for vectors in object_vectors]
        ridge = (_RIDGE_FRACTION * eigenvalues[-EIGENVECTOR_COUNT:].mean() + 1e-6) * np.eye(EIGENVECTOR_COUNT)
        covariances = np.array([np.cov(coefficients.T, bias=True) + ridge for coefficients in object_coefficients])
        self._object_means = np.array([coefficients.mean(axis=0) for coefficients in object_coefficients])
        self._precisions = np.linalg.inv(covariances)
        self._log_determinants = np.linalg.slogdet(covariances)[1]

    @staticmethod
    def compute_descriptor(field: FlowField, outline: ByteMask) -> NDArray[np.uint8]:
        """Return the flow magnitude, scaled to 0..255, in a square of the image's height centred on the object."""
        is_object = outline[::2, ::2] > 0
        magnitudes = np.linalg.norm(field.to_dense_flow(), axis=2) * is_object
        row, column = np.argwhere(is_object).mean(axis=0)
        window_size = len(is_object)
        window = cv2.getRectSubPix(np.pad(magnitudes, 1), (window_size, window_size), (column + 1, row + 1))
        patch = cv2.resize(window, (_DESCRIPTOR_SIZE_PX, _DESCRIPTOR_SIZE_PX), interpolation=cv2.INTER_AREA)
        return np.asarray(np.rint(patch * (255 / (patch.max() + 1e-9))), np.uint8)

    def compute_log_likelihoods(
        self, view: ObjectView, previous_view: ObjectView | None, excluded_views: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """Return each object's Gaussian log density (Arbel 2000, equation 1), then -inf for an unknown object."""
        offsets = (view.descriptor.ravel() - self._mean) @ self._basis - self._object_means
        squared_mahalanobis_distances = np.einsum("oi,oij,oj->o", offsets, self._precisions, offsets)
        return np.append(-(squared_mahalanobis_distances + self._log_determinants) / 2, -np.inf)
