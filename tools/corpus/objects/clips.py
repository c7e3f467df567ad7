"""Renders one labelled colour clip from a seed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tools.corpus.objects.household import ObjectSeeds, sample_object_seeds
from tools.corpus.objects.in_hand import sample_in_hand_stage
from tools.corpus.objects.renderer import render_stage
from tools.corpus.objects.stage import ClipSpec, Label, Stage
from tools.corpus.objects.tabletop import sample_free_stage, sample_orbit_stage, sample_turntable_stage
from tools.corpus.objects.tracking import sample_empty_stage, sample_tracking_stage

__all__ = ["KINDS", "Label", "ObjectClip", "ObjectSeeds", "render_object_clip"]

SCENARIOS: dict[str, Callable[[np.random.Generator, ClipSpec], Stage]] = {
    "orbit": sample_orbit_stage,
    "tracking": sample_tracking_stage,
    "empty": sample_empty_stage,
    "in_hand": sample_in_hand_stage,
    "turntable": sample_turntable_stage,
    "free": sample_free_stage,
}
KINDS = tuple(SCENARIOS)
IMAGE_SIZES = ((160, 120), (120, 160), (144, 144), (320, 240), (320, 180), (180, 320))
FRAME_RATES_HZ = (10.0, 12.0, 15.0, 20.0, 24.0, 25.0, 30.0, 30.0)


class ObjectClip(NamedTuple):
    """A clip and its ground truth.

    Attributes:
        images: Shape (frames, rows, columns, 3), BGR uint8.
        frame_rate: In Hz.
        labels: Shape (frames, rows, columns), uint8: the `Label` of every pixel.
    """

    images: NDArray[Any]
    frame_rate: float
    labels: NDArray[Any]


def render_object_clip(
    kind: str,
    seed: int,
    frame_count: int = 12,
    object_seeds: tuple[int, int] | None = None,
    *,
    start_azimuth_deg: float | None = None,
    size: tuple[int, int] | None = None,
    frame_rate: float | None = None,
    has_object: bool | None = None,
) -> ObjectClip:
    """Return a clip. An optional argument that is None is drawn from `seed`.

    Args:
        kind: One of `KINDS`.
        seed: Fixes the surroundings, the light, the camera, the motion and the target's size.
        frame_count: The number of frames.
        object_seeds: The seeds of the target's shape and paint. People, animals and vehicles ignore them.
        start_azimuth_deg: Turns the target about its vertical axis; in a hand, a round one about its long axis.
        size: Width and height in pixels, both even.
        frame_rate: In Hz.
        has_object: Whether the hand of `in_hand` or the visible disc of `turntable` holds the target.

    Raises:
        ValueError: If `kind` is unknown.
    """
    if kind not in SCENARIOS:
        raise ValueError(f"kind is {kind!r}; use one of {KINDS}")
    rng, stage_rng, render_rng = np.random.default_rng([seed, KINDS.index(kind)]).spawn(3)
    default_size = IMAGE_SIZES[rng.integers(len(IMAGE_SIZES))]
    default_frame_rate = FRAME_RATES_HZ[rng.integers(len(FRAME_RATES_HZ))]
    default_seeds = sample_object_seeds(rng)
    azimuth_deg = rng.uniform(0, 360) if start_azimuth_deg is None else start_azimuth_deg
    frame_rate = frame_rate or default_frame_rate
    spec = ClipSpec(
        times=(np.arange(frame_count) - frame_count // 2) / frame_rate,
        frame_rate=frame_rate,
        size=size or default_size,
        object_seeds=default_seeds if object_seeds is None else ObjectSeeds(*object_seeds),
        azimuth=np.radians(azimuth_deg),
        has_object=has_object,
    )
    images, labels = render_stage(SCENARIOS[kind](stage_rng, spec), frame_rate, render_rng)
    return ObjectClip(images, frame_rate, labels)
