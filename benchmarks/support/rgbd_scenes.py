"""Rendered RGB-D clips of gestures and of moving boxes, with the errors of a stereo depth camera."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Intrinsics
from tools.corpus.cameras import create_camera_path
from tools.corpus.environments import build_room
from tools.corpus.rendering.annotations import Annotation, annotate_activity
from tools.corpus.rendering.materials import sample_material
from tools.corpus.rendering.renderer import FrameRenderer
from tools.corpus.rendering.sensor import Sensor
from tools.corpus.rendering.textures import Pattern
from tools.corpus.scenarios.gestures import sample_gesture_scene
from tools.corpus.scene import Cuboid, Scene

_IMAGE_SIZE = (320, 240)
_GESTURE_LABELS = ("wave", "swipe_left", "swipe_right", "stop")
_MAX_DOLLY_FRACTION = 0.4
"""How far a sampled scene's camera may be moved to reach the requested distance."""

# The depth camera.
_BASELINE_M = 0.05
_MIN_RANGE_M = 0.2
_MAX_RANGE_M = 10.0
_NOISE_SIGMA_PER_M2 = 0.004
"""The noise grows with the square of the depth: 4 mm at 1 m and 10 cm at 5 m."""
_NOISE_CORRELATION_PX = 1.5
_MIN_EDGE_STEP = 0.05
_FLYING_PIXEL_PROBABILITY = 0.3
_HOLE_THRESHOLD_SIGMA = 1.04
"""Leaves 15% of the pixels without depth."""
_HOLE_CORRELATION_PX = 2.0


@dataclass(frozen=True)
class RgbdClip:
    """A rendered clip.

    Attributes:
        true_depths: In metres, shape (frames, rows, columns).
        annotations: One for every activity of the scene.
    """

    scene: Scene
    frames: list[Frame]
    true_depths: Float32Array
    annotations: list[Annotation]
    calibration: CameraCalibration


def render_clip(scene: Scene, rng: np.random.Generator) -> RgbdClip:
    """Return the daylight images and the exact depths of `scene`."""
    renderer = FrameRenderer(scene, rng, is_night=False)
    sensor = Sensor(rng, scene.camera.size, scene.frame_rate, False)
    width, height = scene.camera.size
    images = np.empty((len(scene.camera.positions), height, width), np.uint8)
    z_buffers = np.empty(images.shape, np.float32)
    for index, image in enumerate(images):
        sensor.capture_image(renderer.render_frame(index, z_buffers[index]), image)
    frames = [Frame(image, index / scene.frame_rate) for index, image in enumerate(images)]
    annotations = [annotate_activity(activity, scene.camera, z_buffers) for activity in scene.activities]
    camera_matrix = Intrinsics.from_fov(scene.camera.vertical_fov_deg, width, height).camera_matrix
    calibration = CameraCalibration(width, height, k=tuple(camera_matrix.ravel()))
    return RgbdClip(scene, frames, np.reciprocal(z_buffers), annotations, calibration)


def sample_gesture_at(rng: np.random.Generator, distance_m: float) -> Scene:
    """Return a scene whose one activity is a built-in gesture, with the hand at a mean depth of `distance_m`."""
    while True:
        scene = sample_gesture_scene(rng)
        for activity in scene.activities:
            is_active = np.isfinite(activity.phases)
            if activity.label not in _GESTURE_LABELS or is_active[0] or is_active[-1]:
                continue
            if sum(np.isfinite(other.phases[is_active]).any() for other in scene.activities) > 1:
                continue  # Both hands move, so the true position is ambiguous.
            single_scene = replace(scene, activities=[activity])
            dolly_m = compute_hand_centres(single_scene)[is_active, 2].mean() - distance_m
            if abs(dolly_m) < _MAX_DOLLY_FRACTION * distance_m:
                positions = scene.camera.positions + dolly_m * scene.camera.rotations[0, :, 2]
                return replace(single_scene, camera=replace(scene.camera, positions=positions, size=_IMAGE_SIZE))


def compute_hand_centres(scene: Scene) -> Float64Array:
    """Return the midpoint of wrist and middle fingertip in the optical frame, shape (frames, 3)."""
    hand = scene.activities[0].hand
    assert hand is not None
    return np.asarray(
        np.einsum("fi,fij->fj", hand[:, :2].mean(axis=1) - scene.camera.positions, scene.camera.rotations)
    )


def sample_box_at(rng: np.random.Generator, distance_m: float) -> Scene:
    """Return a scene whose last shape is a box that moves and turns for a second, and then rests for half a second."""
    frame_rate = 20.0
    progress = np.minimum(np.arange(30) / frame_rate, 1.0) - 0.5
    camera = create_camera_path(np.tile([0, 0, 1.3], (len(progress), 1)), 0, 0, 45, _IMAGE_SIZE, rng)
    scale_m = np.sqrt(distance_m)
    velocity = scale_m * rng.uniform((0.15, -0.1, -0.05), (0.3, 0.1, 0.05))
    centres = np.array([0, distance_m, 1.3]) + np.outer(progress, velocity)
    rotations = Rotation.from_rotvec(rng.normal(0, 1, 3) + np.outer(progress, rng.normal(0, 0.4, 3))).as_matrix()
    half_width, half_depth, half_height = scale_m * rng.uniform(0.05, 0.1, 3)
    material = sample_material(rng, Pattern.NOISE, (0.2, 0.8), (0.3, 0.5), (0.5 * scale_m, scale_m))
    box = Cuboid(centres, rotations, (half_width, half_depth, half_height), material)
    return Scene(frame_rate, camera, [*build_room(rng, camera, distance_m + 0.3), box])


def degrade_depth(depth: Float32Array, focal_length_px: float, rng: np.random.Generator) -> Float32Array:
    """Return `depth` with flying pixels, correlated noise, stereo shadows, random holes and a limited range."""
    kernel = np.ones((3, 3), np.uint8)
    near = cv2.erode(depth, kernel)
    far = np.minimum(cv2.dilate(depth, kernel), np.float32(_MAX_RANGE_M))
    is_flying = (far > (1 + _MIN_EDGE_STEP) * near) & (rng.random(depth.shape) < _FLYING_PIXEL_PROBABILITY)
    measured = np.where(is_flying, near + (far - near) * rng.random(depth.shape, np.float32), depth)
    measured += _NOISE_SIGMA_PER_M2 * measured**2 * _sample_smooth_noise(rng, depth.shape, _NOISE_CORRELATION_PX)

    second_view_columns = np.arange(depth.shape[1]) + focal_length_px * _BASELINE_M / depth
    is_shadowed = second_view_columns < np.maximum.accumulate(second_view_columns, axis=1) - 0.5
    is_hole = _sample_smooth_noise(rng, depth.shape, _HOLE_CORRELATION_PX) > _HOLE_THRESHOLD_SIGMA
    measured[is_shadowed | is_hole | (depth < _MIN_RANGE_M) | (depth > _MAX_RANGE_M)] = np.nan
    return np.asarray(measured, np.float32)


def _sample_smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma_px: float) -> Float32Array:
    noise = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), sigma_px)
    return np.asarray(noise / noise.std(), np.float32)
