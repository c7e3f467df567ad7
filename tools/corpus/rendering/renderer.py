"""Renders a scene under random lighting, through a random sensor."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tools.corpus.rendering import effects, visibility
from tools.corpus.rendering.annotations import Annotation, annotate_activity, compute_projections
from tools.corpus.rendering.materials import sample_ground, sample_log_uniform, sample_material
from tools.corpus.rendering.packing import pack_shapes
from tools.corpus.rendering.sensor import Sensor
from tools.corpus.rendering.shading import Lighting, shade_surfaces
from tools.corpus.rendering.textures import Pattern, build_atlas
from tools.corpus.scene import Cuboid, Scene, Shape

WORLD_RADIUS_M = 1e5
CLOUD_HEIGHT_M = 300.0
NIGHT_PROBABILITY = 0.1
SUNSHINE_PROBABILITY = 0.35
GLOSS_PROBABILITY = 0.12


@dataclass(frozen=True)
class RenderedScene:
    """A clip and its ground truth.

    Attributes:
        images: Shape (frames, rows, columns), uint8.
        annotations: One for every activity of the scene.
    """

    images: NDArray[Any]
    annotations: list[Annotation]


def _build_sky_and_ground(rng: np.random.Generator, is_night: bool) -> list[Shape]:
    """Return the sky, which is first because the cleared surface buffer selects it, and the ground."""
    sky = sample_material(rng, Pattern.NOISE, (0.02, 0.1) if is_night else (0.7, 2), (0.01, 0.2), (1000, 4000))
    half_sizes = (WORLD_RADIUS_M, WORLD_RADIUS_M, 1.0)
    return [
        Cuboid(np.array([0, 0, CLOUD_HEIGHT_M]), np.eye(3), half_sizes, sky),
        Cuboid(np.array([0, 0, -1.0]), np.eye(3), half_sizes, sample_ground(rng)),
    ]


class FrameRenderer:
    """Computes the radiance of the frames of one scene."""

    def __init__(self, scene: Scene, rng: np.random.Generator, is_night: bool) -> None:
        self._size = (int(scene.camera.size[0]), int(scene.camera.size[1]))
        self._eyes = np.array(scene.camera.positions, dtype=float, order="C")
        self._projections = np.broadcast_to(compute_projections(scene.camera), (len(self._eyes), 3, 3)).copy()
        self._rays = np.linalg.inv(self._projections)
        shapes = _build_sky_and_ground(rng, is_night) + scene.shapes
        self._shapes, self._poses = pack_shapes(shapes, len(self._eyes), rng)
        azimuth = rng.uniform(0, 2 * np.pi)
        elevation = np.radians(rng.uniform(20, 75))
        self._sun = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
        is_sunny = rng.random() < SUNSHINE_PROBABILITY
        direct = rng.uniform(0.5, 0.85) if is_sunny else rng.uniform(0.1, 0.5)
        self._lighting = Lighting(direct, 1 - direct, rng.uniform(0, 0.3))
        self._shadow_opacity = direct * rng.uniform(0.4, 1) if is_sunny else 0.0
        self._gloss = rng.uniform(0.25, 0.7) if rng.random() < GLOSS_PROBABILITY else 0.0
        exposure_s = sample_log_uniform(rng, 0.015 if is_night else 0.003, 0.035)
        self._exposure_frames = min(exposure_s * scene.frame_rate, 1.0)

    def render_frame(self, frame: int, z_buffer: NDArray[Any]) -> NDArray[Any]:
        """Return the radiance of `frame`, and write its inverse depths into `z_buffer`."""
        view = (self._eyes[frame], self._rays[frame], self._projections[frame])
        visibility.update_views(self._shapes, self._poses, frame, *view, self._sun, self._size)
        z_buffer.fill(1 / WORLD_RADIUS_M)
        surfaces = np.full(z_buffer.shape, 2, np.int32)  # The horizontal face of the sky.
        visibility.draw_shapes(self._shapes, np.argsort(self._shapes["min_depth"]), z_buffer, surfaces)
        radiance = np.empty_like(z_buffer)
        shade_surfaces(self._shapes, build_atlas(), self._lighting, z_buffer, surfaces, radiance)
        shadow = np.zeros_like(z_buffer)
        effects.draw_shadows(self._shapes, self._poses, frame, *view, self._sun, self._shadow_opacity, z_buffer, shadow)
        radiance *= 1 - shadow
        if self._gloss:
            reflection = np.zeros_like(z_buffer)
            effects.draw_reflections(*view, z_buffer, radiance, reflection)
            radiance *= 1 + self._gloss * cv2.blur(reflection, (3, 5))
        smoothed = radiance.copy()
        visibility.smooth_edges(self._shapes, surfaces, radiance, smoothed, np.zeros_like(z_buffer))
        return self._blur_motion(frame, smoothed, z_buffer, surfaces)

    def _blur_motion(
        self, frame: int, radiance: NDArray[Any], z_buffer: NDArray[Any], surfaces: NDArray[Any]
    ) -> NDArray[Any]:
        other = frame - 1 if frame else min(1, len(self._eyes) - 1)
        block_counts = [-(-size // effects.VELOCITY_STRIDE_PX) for size in z_buffer.shape]
        velocities = np.empty((*block_counts, 2), np.float32)
        other_view = (self._eyes[other], self._projections[other])
        effects.compute_velocities(self._shapes, self._poses, other, *other_view, z_buffer, surfaces, velocities)
        blurred = radiance.copy()
        # Smoothing the velocities spreads the blur beyond the silhouette of a moving shape.
        effects.blur_motion(radiance, cv2.blur(velocities, (3, 3)), self._exposure_frames, blurred)
        return np.asarray(np.maximum(blurred, 1e-6))


def render_scene(scene: Scene, rng: np.random.Generator) -> RenderedScene:
    """Return the images and the annotations of `scene`. `rng` draws the ground, the sky, the light and the sensor."""
    is_night = rng.random() < NIGHT_PROBABILITY
    renderer = FrameRenderer(scene, rng, is_night)
    sensor = Sensor(rng, scene.camera.size, scene.frame_rate, is_night)
    width, height = scene.camera.size
    images = np.empty((len(scene.camera.positions), height, width), np.uint8)
    z_buffers = np.empty(images.shape, np.float32)
    for frame, image in enumerate(images):
        sensor.capture_image(renderer.render_frame(frame, z_buffers[frame]), image)
    annotations = [annotate_activity(activity, scene.camera, z_buffers) for activity in scene.activities]
    return RenderedScene(images, annotations)
