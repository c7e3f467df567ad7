"""Render groups of objects in shared scenes, and measure their fused views under several lightings."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.descriptors.cues import compute_keys
from flow_recognition.objects.descriptors.object_mask import segment_object
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.fused import Fused, attach_appearance, describe_segment
from flow_recognition.objects.model.method import ObjectView
from flow_recognition.objects.tracking.detection import detect_objects
from tools.corpus.objects.clips import ObjectClip, render_object_clip
from tools.corpus.objects.household import sample_object_seeds

FRAME_RATE_HZ = 10.0
GROUP_SIZE = 6
HOME_SEQUENCE_COUNT = 4
"""An object's first sequences are successive parts of one clip. The others are in other scenes."""
_OTHER_SEQUENCE_COUNT = 3
_SEQUENCE_FRAME_COUNT = 8
_KINDS = ("turntable", "in_hand", "orbit", "free")
_IMAGE_SIZES = ((160, 120), (120, 160), (320, 240), (180, 320))
_SEED_LIMIT = 2**31
_DISTRACTOR_FRAME_COUNT = 4

# The change of lighting, as standard deviations of logarithms.
_EXPOSURE_STD = 0.35
_GAMMA_STD = 0.12
_WHITE_BALANCE_STD = 0.07


class Lighting(IntEnum):
    """The variants of a view."""

    ORIGINAL = 0
    CHANGED = 1
    GRAY = 2


ViewSequence = list[list[ObjectView]]
"""For each frame with a detection, one view for each `Lighting`."""


class _SceneChoice(NamedTuple):
    kind: str
    seed: int
    size: tuple[int, int]


def render_group(seed: int) -> list[list[ViewSequence]]:
    """Return the sequences of objects that share their scenes. Two have one shape, and two have the same colours."""
    rng = np.random.default_rng(seed)
    identities = [sample_object_seeds(rng) for _ in range(GROUP_SIZE)]
    identities[1] = identities[1]._replace(shape=identities[0].shape)
    identities[3] = identities[3]._replace(paint=identities[2].paint)
    home_scene, *other_scenes = [_sample_scene(rng) for _ in range(1 + _OTHER_SEQUENCE_COUNT)]
    objects = []
    for identity in identities:
        home_clip = _render_clip(home_scene, identity, HOME_SEQUENCE_COUNT * _SEQUENCE_FRAME_COUNT)
        other_clips = [_render_clip(scene, identity, _SEQUENCE_FRAME_COUNT) for scene in other_scenes]
        parts = np.split(home_clip.images, HOME_SEQUENCE_COUNT) + [clip.images for clip in other_clips]
        objects.append([list(_measure_views(rng, images)) for images in parts])
    return objects


def render_distractor_keys(object_count: int) -> NDArray[np.uint8]:
    """Return the keys of the first and the last view of random objects, each in a scene of its own."""
    rng = np.random.default_rng([object_count, _SEED_LIMIT])
    descriptors = []
    for _ in range(object_count):
        clip = _render_clip(_sample_scene(rng), sample_object_seeds(rng), _DISTRACTOR_FRAME_COUNT)
        sequence = list(_measure_views(rng, clip.images))
        descriptors += [views[Lighting.ORIGINAL].descriptor for views in sequence[:: _DISTRACTOR_FRAME_COUNT - 2]]
    return compute_keys(np.array(descriptors))


def _sample_scene(rng: np.random.Generator) -> _SceneChoice:
    size = _IMAGE_SIZES[rng.integers(len(_IMAGE_SIZES))]
    return _SceneChoice(str(rng.choice(_KINDS)), int(rng.integers(_SEED_LIMIT)), size)


def _render_clip(scene: _SceneChoice, identity: tuple[int, int], frame_count: int) -> ObjectClip:
    return render_object_clip(
        scene.kind, scene.seed, frame_count, identity, size=scene.size, frame_rate=FRAME_RATE_HZ, has_object=True
    )


def _measure_views(rng: np.random.Generator, images: NDArray[np.uint8]) -> Iterator[list[ObjectView]]:
    """Yield the views of the largest detection in every frame. The lighting changes after the segmentation."""
    gains = np.exp(rng.normal(0, _EXPOSURE_STD) + rng.normal(0, _WHITE_BALANCE_STD) * np.array([-1, 0, 1]))
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, _GAMMA_STD)) * gains
    tone_curves = np.rint(255 * levels.clip(max=1)).astype(np.uint8)[:, None]
    estimator = FlowEstimator()
    for index, image in enumerate(images):
        field = estimator.update(Frame(image, index / FRAME_RATE_HZ))
        detection = next(detect_objects(field, Fused, Optics()), None)
        segment = detection and segment_object(field, image, detection.outline)
        if not segment:
            continue
        view = describe_segment(segment, detection.view, field, detection.outline, Optics())
        gray_image = cv2.cvtColor(cv2.cvtColor(segment.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        variants = [cv2.LUT(segment.image, tone_curves), gray_image]
        yield [view, *(attach_appearance(view, segment._replace(image=variant)) for variant in variants)]
