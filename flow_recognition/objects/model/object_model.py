"""The object model. Each object has a separate template, so adding or removing one needs no clips of the others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.settings import FlowSettings

MAX_OBJECTS = 500
UNKNOWN_LABEL = "none"
"""The name, in posteriors, of the hypothesis that the object is not in the model."""


@dataclass(frozen=True)
class ObjectTemplate:
    """The reference views of one object. Each array has one entry for each view.

    Attributes:
        name: The object's label.
        views: The descriptors, from the method's `compute_descriptor`.
        sizes: Shape (views, 3); see `Optics.compute_log_sizes`.
        directions: Shape (views, 2): the azimuth and elevation in degrees; NaN for a clip without a sidecar.
        clips: The name of the clip that each view is from.
    """

    name: str
    views: NDArray[np.uint8]
    sizes: NDArray[np.float32]
    directions: NDArray[np.float32]
    clips: NDArray[np.str_]

    @property
    def viewpoints(self) -> NDArray[np.str_]:
        """A name for each view, which near-duplicates share: its direction if that is known, and otherwise its clip."""
        direction_names = [f"{azimuth:.0f} {elevation:.0f}" for azimuth, elevation in self.directions.tolist()]
        return np.where(np.isnan(self.directions[:, 0]), self.clips, direction_names)


@dataclass(frozen=True)
class ObjectModel:
    """A trained set of objects.

    Attributes:
        method: The recognition method, ``fused``, ``silhouette`` or ``eigenflow``.
        flow: The flow settings of training, which recognition must use too.
        objects: One template for each object.
    """

    method: str
    flow: FlowSettings
    objects: tuple[ObjectTemplate, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.objects) <= MAX_OBJECTS:
            raise InputError(f"a model holds 1 to {MAX_OBJECTS} objects, not {len(self.objects)}")

    @property
    def names(self) -> list[str]:
        return [template.name for template in self.objects]

    def expand_view_mask(self, object_index: int, view_mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Expand a mask over one object's views to a mask over the concatenated views of all objects."""
        view_counts = [len(template.views) for template in self.objects]
        preceding_count = sum(view_counts[:object_index])
        following_count = sum(view_counts[object_index + 1 :])
        return np.pad(view_mask, (preceding_count, following_count))

    def without(self, names: Iterable[str]) -> "ObjectModel":
        """Return the model without the objects called ``names``.

        Raises:
            InputError: If a name is not in the model, or no object would remain.
        """
        removed_names = set(names)
        missing_names = sorted(removed_names - set(self.names))
        if missing_names:
            raise InputError(f"the model has no object {missing_names[0]!r}; it has {', '.join(self.names)}")
        remaining = tuple(template for template in self.objects if template.name not in removed_names)
        return replace(self, objects=remaining)
