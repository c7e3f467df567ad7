"""An event instance: one occurrence of an event, localized in time and space."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.alignment.flow_cache import CachedFlowClip
from flow_recognition.events.annotations.labels import Example
from flow_recognition.events.features.pooling import compute_summed_area_table, pool_windows

WINDOW_TO_BOX_RATIO = 1.15
"""A window is larger than its box, so that it also covers the static surroundings of the motion."""
_MIN_VELOCITY_INTERVAL_S = 1e-3

VariantKey = tuple[str, int]
"""A label and the index of one of its variants. It identifies a motion model."""


@dataclass(frozen=True, eq=False)
class EventInstance:
    """One occurrence of an event in a training clip.

    A window is the image region from which flow is pooled. All windows of a model have the same `aspect` (width over
    height). A window's extent, the square root of its area, is the unit of length.

    Attributes:
        example: The annotation from which the instance was localized.
        clip: The clip's cached flow.
        frames: The instance's frame indices in `clip`.
        start: Start time in seconds.
        end: End time in seconds.
        centres: Shape (frames, 2): (x, y) of the bounding box's centre, in source pixels.
        size: Width and height of the bounding box, in source pixels.
        facing: -1 if the instance is a mirror image of its variant's other instances, otherwise 1.
        phases: Each frame's phase; empty before alignment. The phases of a cyclic instance are unwrapped beyond 1.
        variant: The index of the instance's motion model among those of its label.
    """

    example: Example
    clip: CachedFlowClip
    frames: range
    start: float
    end: float
    centres: NDArray[np.float64]
    size: tuple[float, float]
    facing: int = 1
    phases: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    variant: int = 0

    @property
    def label(self) -> str:
        return self.example.label

    @property
    def variant_key(self) -> VariantKey:
        return self.label, self.variant

    @property
    def times(self) -> NDArray[np.float64]:
        """The midpoint of each frame's flow interval, in seconds."""
        return self.clip.mid_times[self.frames.start : self.frames.stop]

    @property
    def box_aspect(self) -> float:
        """Width over height of the bounding box."""
        width, height = self.size
        return width / height

    @property
    def is_translating(self) -> bool:
        """Whether the bounding box moves across the image, as a walker's does."""
        return bool(np.ptp(self.centres, axis=0).any())

    def compute_duration(self, cyclic: bool) -> float:
        """Return the duration in seconds: that of one cycle for an aligned cyclic instance, otherwise the total."""
        if cyclic and np.ptp(self.phases) > 0:
            return float(np.ptp(self.times) / np.ptp(self.phases))
        return self.end - self.start

    def get_centre(self, time: float) -> NDArray[np.float64]:
        """Return the box centre (x, y) in the frame nearest to `time`."""
        return np.asarray(self.centres[np.abs(self.times - time).argmin()])

    def compute_extent(self, aspect: float) -> float:
        """Return the extent, in source pixels, of the window that encloses the bounding box with a margin."""
        width, height = self.size
        return float(WINDOW_TO_BOX_RATIO * max(width / aspect**0.5, height * aspect**0.5))

    def compute_velocity(self, aspect: float) -> NDArray[np.float64]:
        """Return the window's mean velocity (vx, vy) in extents per second, mirrored if `facing` is -1."""
        displacement = (self.centres[-1] - self.centres[0]) * (self.facing, 1)
        elapsed_s = max(self.times[-1] - self.times[0], _MIN_VELOCITY_INTERVAL_S)
        return np.asarray(displacement / elapsed_s / self.compute_extent(aspect))

    def pool_flows(self, aspect: float, patch_side: int) -> Float32Array:
        """Return the flow within the window in extents per second, shape (frames, 2, patch_side, patch_side)."""
        window_size = self.compute_extent(aspect) * np.array([self.facing * aspect**0.5, aspect**-0.5])
        windows_px = np.hstack([self.centres, np.tile(window_size, (len(self.frames), 1))])
        windows = (windows_px / self.clip.block_size_px).astype(np.float32)
        patches = []
        for velocity, window in zip(self.clip.read_velocities(self.frames), windows, strict=True):
            table = compute_summed_area_table(velocity)
            patches.append(pool_windows(table, window[None], patch_side, channel_count=2))
        return np.concatenate(patches)
