"""Data augmentation: composite a foreground over a background, and add camera motion, blur, noise and compression."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.sim.objects.renderer import albedo_to_intensity
from tools.segmenter.foregrounds import IMAGE_SIZE_PX, ForegroundClip
from tools.segmenter.textures import sample_background, sample_camouflage

FRAME_RATE_HZ = 15
_PAN_MARGIN_PX = 32
_BACKGROUND_SIZE_PX = (IMAGE_SIZE_PX[0] + 2 * _PAN_MARGIN_PX, IMAGE_SIZE_PX[1] + 2 * _PAN_MARGIN_PX)
_HALF_IMAGE_SIZE_PX = (IMAGE_SIZE_PX[0] // 2, IMAGE_SIZE_PX[1] // 2)
_SHADOW_KERNEL_PX = (15, 15)
_BLUR_KERNEL_PX = (5, 5)

_INITIAL_PAUSE_PROBABILITY = 0.2
_REVERSAL_PROBABILITY = 0.2
_DARK_OBJECT_PROBABILITY = 0.22
_DARK_ARM_PROBABILITY = 0.05
_SHADOW_PROBABILITY = 0.08
_CAMERA_MOTION_PROBABILITY = 0.1
_HALF_RESOLUTION_PROBABILITY = 0.08
_COMPRESSION_PROBABILITY = 0.8


@dataclass(frozen=True)
class _SceneParams:
    """The background and lighting of one clip.

    Attributes:
        background: An image of `_BACKGROUND_SIZE_PX`.
        object_tone_curve: A lookup table from the object's rendered grey levels to the scene's.
        arm_tone_curve: The same for the arm.
        shadow_strength: The fraction of light that the foreground's shadow removes.
        shadow_offset_px: The shadow's displacement, as (rows, columns).
    """

    background: NDArray[np.float32]
    object_tone_curve: NDArray[np.float32]
    arm_tone_curve: NDArray[np.float32]
    shadow_strength: float
    shadow_offset_px: NDArray[np.int64]


@dataclass(frozen=True)
class _CameraParams:
    """The camera of one clip.

    Attributes:
        pan_px_per_frame: The velocity over the background, as (x, y).
        noise_std: In grey levels.
        column_step: -1 mirrors the foreground, and 1 does not.
    """

    pan_px_per_frame: NDArray[np.float64]
    shake_std_px: float
    blur_sigma_px: float
    noise_std: float
    column_step: int
    output_size_px: tuple[int, int]


def composite_clip(rng: np.random.Generator, foreground: ForegroundClip) -> tuple[list[Frame], NDArray[np.uint8]]:
    """Return the frames of a random clip of `foreground`, and their true masks.

    The masks have shape (frames, rows, columns, 2) and are 0 or 255. The channels are the moving mask and the subject
    mask of `SegmentationMasks`; both are empty in a frame that repeats the previous one.
    """
    frame_order = _sample_frame_order(rng, len(foreground.images))
    scene = _sample_scene(rng, foreground.camouflage_seed)
    camera = _sample_camera(rng)
    frames = []
    true_masks = []
    for output_index, source_index in enumerate(frame_order):
        rendered_image = foreground.images[source_index, :, :: camera.column_step]
        arm_mask = foreground.arm_masks[source_index, :, :: camera.column_step]
        object_mask = foreground.object_masks[source_index, :, :: camera.column_step]
        foreground_mask = object_mask | arm_mask

        background = _crop_background(rng, scene, camera, output_index - len(frame_order) / 2)
        if scene.shadow_strength:
            shadow = np.roll(foreground_mask, scene.shadow_offset_px, (0, 1)).astype(np.float32)
            background *= 1 - scene.shadow_strength * cv2.blur(shadow, _SHADOW_KERNEL_PX)
        image = np.where(object_mask, scene.object_tone_curve[rendered_image], background)
        image = np.where(arm_mask, scene.arm_tone_curve[rendered_image], image)
        frames.append(Frame(_simulate_sensor(rng, image, camera), output_index / FRAME_RATE_HZ))

        is_moving = source_index != frame_order[output_index - 1]
        true_masks.append(np.dstack([foreground_mask, object_mask]) * np.uint8(255 * is_moving))
    if rng.random() < _COMPRESSION_PROBABILITY:
        frames = _add_compression_artifacts(frames, crf=int(rng.integers(15, 27)))
    return frames, np.array(true_masks)


def _sample_frame_order(rng: np.random.Generator, frame_count: int) -> list[int]:
    """Return frame indices that play forward or backward, with an optional initial pause and final reversal."""
    direction = rng.choice([-1, 1])
    indices = list(range(frame_count))[::direction]
    pause = indices[:1] * 2 if rng.random() < _INITIAL_PAUSE_PROBABILITY else []
    reversal = indices[-2:2:-1] if rng.random() < _REVERSAL_PROBABILITY else []
    return pause + indices + reversal


def _sample_scene(rng: np.random.Generator, camouflage_seed: int | None) -> _SceneParams:
    if camouflage_seed is None:
        background = sample_background(rng, _BACKGROUND_SIZE_PX)
        object_tone_curve = _sample_tone_curve(rng, _DARK_OBJECT_PROBABILITY)
        arm_tone_curve = _sample_tone_curve(rng, _DARK_ARM_PROBABILITY)
    else:
        camouflage = sample_camouflage(np.random.default_rng(camouflage_seed), _BACKGROUND_SIZE_PX)
        background = np.roll(albedo_to_intensity(camouflage), rng.integers(999), axis=1)
        object_tone_curve = np.arange(256, dtype=np.float32)
        arm_tone_curve = object_tone_curve
    shadow_strength = rng.uniform(0.1, 0.35)
    if rng.random() >= _SHADOW_PROBABILITY:
        shadow_strength = 0.0
    shadow_offset_px = rng.integers(-25, 25, 2)
    return _SceneParams(
        background.astype(np.float32), object_tone_curve, arm_tone_curve, shadow_strength, shadow_offset_px
    )


def _sample_tone_curve(rng: np.random.Generator, dark_probability: float) -> NDArray[np.float32]:
    """Return a lookup table of 256 grey levels, which is nearly black with `dark_probability`."""
    is_dark = rng.random() < dark_probability
    gain = rng.uniform(0.05, 0.35) if is_dark else rng.uniform(0.4, 1.1)
    black_level = rng.uniform(0, 12)
    gamma = rng.uniform(0.8, 1.5)
    return (black_level + 255 * gain * np.linspace(0, 1, 256) ** gamma).astype(np.float32)


def _sample_camera(rng: np.random.Generator) -> _CameraParams:
    is_moving = rng.random() < _CAMERA_MOTION_PROBABILITY
    return _CameraParams(
        pan_px_per_frame=rng.uniform(-3, 3, 2) if is_moving else np.zeros(2),
        shake_std_px=rng.uniform(0, 1) if is_moving else 0,
        blur_sigma_px=rng.uniform(0.3, 0.9),
        noise_std=rng.choice([0, 1, 2, 3]) * rng.uniform(0.6, 1.2),
        column_step=int(rng.choice([-1, 1])),
        output_size_px=_HALF_IMAGE_SIZE_PX if rng.random() < _HALF_RESOLUTION_PROBABILITY else IMAGE_SIZE_PX,
    )


def _crop_background(
    rng: np.random.Generator, scene: _SceneParams, camera: _CameraParams, frames_from_midpoint: float
) -> NDArray[np.float32]:
    """Return the part of the background that the camera sees. The pan is centred at the clip's midpoint."""
    pan_px = camera.pan_px_per_frame * frames_from_midpoint
    shake_px = camera.shake_std_px * rng.standard_normal(2)
    centre_px = np.array(_BACKGROUND_SIZE_PX) / 2 - 0.5 + pan_px + shake_px
    return np.asarray(cv2.getRectSubPix(scene.background, IMAGE_SIZE_PX, centre_px.tolist()), np.float32)


def _simulate_sensor(rng: np.random.Generator, image: NDArray[np.float32], camera: _CameraParams) -> NDArray[np.uint8]:
    """Return `image` blurred, resized, with Gaussian noise, and rounded to eight bits."""
    blurred = cv2.GaussianBlur(image, _BLUR_KERNEL_PX, camera.blur_sigma_px)
    resized = cv2.resize(blurred, camera.output_size_px, interpolation=cv2.INTER_AREA)
    noise = camera.noise_std * rng.standard_normal(resized.shape, np.float32)
    return np.asarray(np.clip(resized + noise + 0.5, 0, 255), np.uint8)


def _add_compression_artifacts(frames: list[Frame], crf: int) -> list[Frame]:
    """Return `frames` after encoding and decoding them as H.264 with the constant rate factor `crf`."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "clip.mp4")
        with write_video(path, crf) as video:
            for frame in frames:
                video.write(frame.image, frame.time)
        return list(open_source(path))
