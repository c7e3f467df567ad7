"""Renders a stage in colour, with a label for every pixel."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tools.corpus.objects.paints import colorize_material, convert_hsv, sample_plain
from tools.corpus.objects.sensor import ColorSensor
from tools.corpus.objects.shading import PAINT_DTYPE, ColorLighting, shade_color_surfaces
from tools.corpus.objects.shadows import SHADOW_STRIDE_PX, ShadowMap
from tools.corpus.objects.stage import UP, Label, Stage, compute_direction
from tools.corpus.objects.textures import build_color_atlas
from tools.corpus.rendering import effects, visibility
from tools.corpus.rendering.annotations import compute_projections
from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.rendering.packing import pack_shapes
from tools.corpus.rendering.renderer import CLOUD_HEIGHT_M, WORLD_RADIUS_M
from tools.corpus.rendering.textures import TILE_SIZE_PX
from tools.corpus.scene import Cuboid, Material, Paint, Shape

WARM_AXIS = np.array([-1.0, 0, 0.8])  # The change of log BGR toward a lower colour temperature.


def _sample_lighting(rng: np.random.Generator) -> ColorLighting:
    """Return two lights of different colour temperatures, times the sensor's white balance error."""
    direct = rng.uniform(0.15, 0.8)
    white_balance = np.exp(rng.normal(0.03, 0.11) * WARM_AXIS + rng.normal(0, 0.025, 3))
    contrast = np.exp(rng.normal(0.03, 0.1) * WARM_AXIS)
    direct_color = 1.25 * direct * white_balance * contrast
    ambient_color = 1.15 * (1 - direct) * white_balance / contrast
    return ColorLighting(tuple(direct_color), tuple(ambient_color), rng.uniform(0, 0.35))


def _build_sky_and_ground(rng: np.random.Generator, ground: Material) -> list[Shape]:
    """Return the sky, which is first because the cleared surface buffer selects it, and the ground."""
    color = convert_hsv(rng.normal(212, 6), max(rng.uniform(-0.2, 0.55), 0), 1) * rng.uniform(0.6, 1.3)
    sky = sample_plain(rng, color, rng.uniform(1000, 4000))._replace(albedo=2.0)
    half_sizes = (WORLD_RADIUS_M, WORLD_RADIUS_M, 1.0)
    return [Cuboid(CLOUD_HEIGHT_M * UP, np.eye(3), half_sizes, sky), Cuboid(-UP, np.eye(3), half_sizes, ground)]


def _pack_paints(rng: np.random.Generator, shapes: list[Shape], records: NDArray[Any]) -> NDArray[Any]:
    """Return the paints of `shapes` as records, and write their texture mappings into `records`."""
    vivid_probability = rng.uniform(0.03, 0.3)
    paints_by_material: dict[Material, Paint] = {}
    paints = []
    for shape in shapes:
        paint = shape.material.paint or paints_by_material.get(shape.material)
        if paint is None:
            paint = colorize_material(rng, shape.material, vivid_probability)
            paints_by_material[shape.material] = paint
        paints.append(paint)
    colors, tiles, tile_sizes_m, texel_offsets, glosses = zip(*paints, strict=True)
    records["tile"] = tiles
    records["texels_per_m"] = TILE_SIZE_PX / np.array(tile_sizes_m)
    records["texel_offset"] = texel_offsets
    paint_records = np.zeros(len(shapes), PAINT_DTYPE)
    paint_records["colors"] = colors
    paint_records["gloss"] = glosses
    return paint_records


class _FrameRenderer:
    """Computes the luma, the chroma and the labels of the frames of one stage."""

    def __init__(self, stage: Stage, frame_rate: float, rng: np.random.Generator) -> None:
        self._size = stage.camera.size
        self._eyes = np.array(stage.camera.positions, dtype=float, order="C")
        self._projections = compute_projections(stage.camera)
        principal_rows = (np.array(self._size)[:, None] - 1) / 2 * self._projections[:, 2:]
        zooms = np.reshape(stage.zooms, (-1, 1, 1))
        self._projections[:, :2] = principal_rows + zooms * (self._projections[:, :2] - principal_rows)
        self._rays = np.linalg.inv(self._projections)
        self._sun = compute_direction(rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(20, 80)))
        self._lighting = _sample_lighting(rng)
        self._shadow_opacity = min(self._lighting.direct[1] * rng.uniform(0.4, 1.1), 0.8)
        self._exposure_frames = min(sample_log_uniform(rng, 0.003, 0.03) * frame_rate, 1.0)
        self._shadow_maps = []
        if stage.shadow_sphere:
            cast_map = ShadowMap(self._sun, *stage.shadow_sphere, rng.uniform(0.6, 2.5), self._shadow_opacity)
            contact_map = ShadowMap(UP, *stage.shadow_sphere, rng.uniform(1, 3), rng.uniform(0.2, 0.65))
            self._shadow_maps = [cast_map, contact_map]
        shapes = _build_sky_and_ground(rng, stage.ground) + stage.scenery
        self._first_actor = len(shapes)
        labels = [Label.BACKGROUND] * len(shapes)
        for label, actors in stage.actors.items():
            shapes += actors
            labels += [label] * len(actors)
        self._surface_labels = np.repeat(np.array(labels, np.uint8), 4)
        # The paints replace the packer's texture offsets, whose number must not advance `rng`.
        self._shapes, self._poses = pack_shapes(shapes, len(self._eyes), np.random.default_rng(0))
        self._paints = _pack_paints(rng, shapes, self._shapes)
        self._casters = self._shapes[self._first_actor :].copy()
        self._has_moving_casters = bool(self._casters["pose_stride"].any())

    def _compute_shadow(self, frame: int, z_buffer: NDArray[Any]) -> NDArray[Any]:
        view = (self._eyes[frame], self._rays[frame], self._projections[frame])
        if not self._shadow_maps:
            shadow = np.zeros_like(z_buffer)
            opacity = self._shadow_opacity if self._shadow_opacity > 0.3 else 0.0
            effects.draw_shadows(self._shapes, self._poses, frame, *view, self._sun, opacity, z_buffer, shadow)
            return shadow
        shadow = np.zeros_like(z_buffer[::SHADOW_STRIDE_PX, ::SHADOW_STRIDE_PX])
        for shadow_map in self._shadow_maps:
            if frame == 0 or self._has_moving_casters:
                shadow_map.update(self._casters, self._poses, frame)
            shadow_map.draw_shadow(*view[:2], z_buffer, shadow)
        return cv2.resize(shadow, self._size)

    def render_frame(self, frame: int) -> tuple[NDArray[Any], list[NDArray[Any]], NDArray[Any]]:
        """Return the luma, the two half-resolution chroma planes and the labels of `frame`."""
        width, height = self._size
        view = (self._eyes[frame], self._rays[frame], self._projections[frame])
        visibility.update_views(self._shapes, self._poses, frame, *view, self._sun, self._size)
        z_buffer = np.full((height, width), 1 / WORLD_RADIUS_M, np.float32)
        surfaces = np.full(z_buffer.shape, 2, np.int32)  # The horizontal face of the sky.
        visibility.draw_shapes(self._shapes, np.argsort(self._shapes["min_depth"]), z_buffer, surfaces)
        shadow = self._compute_shadow(frame, z_buffer)
        luma = np.empty_like(z_buffer)
        chroma = np.zeros((2, height // 2, width // 2), np.float32)
        atlas = build_color_atlas()
        shade_color_surfaces(
            self._shapes, self._paints, atlas, self._lighting, z_buffer, surfaces, shadow, luma, chroma
        )
        smoothed = luma.copy()
        visibility.smooth_edges(self._shapes, surfaces, luma, smoothed, np.zeros_like(z_buffer))
        velocities = self._compute_velocities(frame, z_buffer, surfaces)
        chroma_velocities = velocities[::2, ::2] / 2
        chroma_planes = [self._blur_motion(plane, chroma_velocities) for plane in chroma]
        return self._blur_motion(smoothed, velocities), chroma_planes, self._surface_labels.take(surfaces)

    def _compute_velocities(self, frame: int, z_buffer: NDArray[Any], surfaces: NDArray[Any]) -> NDArray[Any]:
        other = frame - 1 if frame else min(1, len(self._eyes) - 1)
        block_counts = [-(-size // effects.VELOCITY_STRIDE_PX) for size in z_buffer.shape]
        velocities = np.empty((*block_counts, 2), np.float32)
        other_view = (self._eyes[other], self._projections[other])
        effects.compute_velocities(self._shapes, self._poses, other, *other_view, z_buffer, surfaces, velocities)
        return cv2.blur(velocities, (3, 3))

    def _blur_motion(self, plane: NDArray[Any], velocities: NDArray[Any]) -> NDArray[Any]:
        blurred = plane.copy()
        effects.blur_motion(plane, velocities, self._exposure_frames, blurred)
        return blurred


def render_stage(stage: Stage, frame_rate: float, rng: np.random.Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the BGR images and the labels of `stage`. `rng` draws the light, the tints and the sensor."""
    light_rng, sensor_rng = rng.spawn(2)
    frame_count = len(stage.camera.positions)
    renderer = _FrameRenderer(stage, frame_rate, light_rng)
    sensor = ColorSensor(sensor_rng, stage.camera.size, frame_count, stage.underexposure_probability)
    labels = []
    for frame in range(frame_count):
        luma, chroma, frame_labels = renderer.render_frame(frame)
        sensor.capture_frame(luma, chroma)
        labels.append(frame_labels)
    return sensor.read_images(), np.stack(labels)
