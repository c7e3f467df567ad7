"""The description of an animated 3D scene, which scenarios build and the renderer draws.

World coordinates are in metres: z is up and the ground is z = 0. Whatever moves has a leading axis with one entry per
frame, so that a scenario is computed for all frames at once. A static array may omit that axis.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array


class Substance(Enum):
    """Selects the distribution from which the colour renderer tints a grey material."""

    GENERIC = auto()
    SKIN = auto()
    HAIR = auto()
    FOLIAGE = auto()


class Paint(NamedTuple):
    """A coloured surface. Its texture is fixed to the shape.

    Attributes:
        colors: Shape (4, 3): linear BGR reflectances, which the four channels of the tile weight.
        tile: Selects a tile of the colour atlas.
        tile_size_m: The side of one tile on the surface.
        texel_offset: Shifts the tile.
        gloss: The strength of specular highlights.
    """

    colors: Float64Array
    tile: int
    tile_size_m: float
    texel_offset: float = 0.0
    gloss: float = 0.0


class Material(NamedTuple):
    """A grey surface. Its texture is fixed to the shape.

    Attributes:
        albedo: The mean reflectance, from 0 to 1. Above 1, the surface is a light source.
        texture_index: Selects a tile of the texture atlas.
        contrast: The standard deviation of the texture, relative to the albedo.
        tile_size_m: The side of one tile on the surface.
        substance: Read by the colour renderer only.
        paint: Replaces the grey surface in the colour renderer.
    """

    albedo: float
    texture_index: int = 0
    contrast: float = 0.0
    tile_size_m: float = 1.0
    substance: Substance = Substance.GENERIC
    paint: Paint | None = None


class Limb(NamedTuple):
    """A tapered capsule with an elliptical cross-section.

    Attributes:
        start: Shape (frames, 3).
        end: Shape (frames, 3).
        lateral_axis: Shape (frames, 3): a direction across the limb. It orients the cross-section and the texture.
        radii: Along `lateral_axis`, at `start` and at `end`.
        depth_ratio: The radius across `lateral_axis`, relative to that along it.
        cap_ratio: The length of each end cap, relative to its radius.
    """

    start: Float64Array
    end: Float64Array
    lateral_axis: Float64Array
    radii: tuple[float, float]
    material: Material
    depth_ratio: float = 1.0
    cap_ratio: float = 1.0


class Cuboid(NamedTuple):
    """A box.

    Attributes:
        centre: Shape (frames, 3).
        rotation: Shape (frames, 3, 3): the box's axes, as columns.
        half_sizes: Along those axes.
    """

    centre: Float64Array
    rotation: Float64Array
    half_sizes: tuple[float, float, float]
    material: Material


Shape = Limb | Cuboid


@dataclass(frozen=True)
class Activity:
    """The ground truth of one person's gait, gesture or inactivity.

    Attributes:
        label: For example ``walking``, ``standing`` or ``swipe_left``.
        phases: Shape (frames,): from 0 to 1 during the activity, or in each of its cycles, and otherwise NaN.
        box_points: Shape (frames, points, 3): the box in a frame is the bounding box of these points' images.
        probe_points: Shape (frames, points, 3): points inside the moving parts, which are tested for occlusion.
        hand: Shape (frames, 3, 3): the wrist, the middle fingertip and the thumb tip of the gesturing hand.
        hand_shapes: Shape (frames,): the index of that hand's shape.
    """

    label: str
    phases: Float64Array
    box_points: Float64Array
    probe_points: Float64Array
    hand: Float64Array | None = None
    hand_shapes: NDArray[Any] | None = None


@dataclass(frozen=True)
class CameraPath:
    """A pinhole camera.

    Attributes:
        positions: Shape (frames, 3).
        rotations: Shape (frames, 3, 3): the optical frame's axes (right, down, forward), as columns.
        vertical_fov_deg: The vertical field of view.
        size: Width and height in pixels.
    """

    positions: Float64Array
    rotations: Float64Array
    vertical_fov_deg: float
    size: tuple[int, int]


@dataclass(frozen=True)
class Scene:
    """One clip.

    Attributes:
        frame_rate: In Hz.
        camera: Also gives the frame count.
        shapes: Everything that is drawn, except the ground and the sky.
        activities: The ground truth.
    """

    frame_rate: float
    camera: CameraPath
    shapes: list[Shape]
    activities: list[Activity] = field(default_factory=list)
