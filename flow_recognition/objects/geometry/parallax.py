"""Segment the object by parallax in a sweep of a moving camera, in which the table and the room have flow too.

The camera poses are known, so a pixel's flow follows from its depth. A pixel is foreground if some depth inside the
object's volume explains the frames better than the table or anything more distant does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.flow.estimator import downsample_image
from flow_recognition.flow.field import STEPS_PER_CELL, FlowField
from flow_recognition.flow.morphology import create_square_kernel, remove_speckle
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.geometry.plane_sweep import MAX_PHOTOMETRIC_COST, PlaneSweep
from flow_recognition.objects.geometry.rays import Matrix, SweepRays
from flow_recognition.objects.geometry.sidecar import Sidecar, Volume
from flow_recognition.settings import FlowSettings

# The search range.
_VOLUME_MARGIN_M = 0.015
"""By which the object may protrude from its stated volume."""
_WINDOW_MARGIN_PX = 12
_MIN_PARALLAX_PX = 0.7
"""Relative to the table. A point with less cannot be distinguished from it."""
_MIN_TABLE_INVERSE_DEPTH_RATIO = 0.55
"""Relative to the object's inverse depth. More distant parts of the table are not used for pose refinement."""
_RIM_KERNEL_SIZE_PX = 7

# The plane sweep.
_MAX_PLANE_COUNT = 48
_NOISE_COST = 0.6
"""The photometric cost, in grey levels, that noise alone causes."""
_DISTANT_INVERSE_DEPTH_RATIO = 0.9
"""Relative to the far side of the volume. Beyond it, the table may have ended."""
_DISTANT_STEP_FACTOR = 1.5
_OCCLUSION_PENALTY = 0.15

# The segmentation.
_CONFIDENT_LOG_RATIO = 0.25
_SEGMENTATION_ITERATIONS = 3
_NEIGHBOURHOOD_WEIGHT = 0.25
_BRIGHTNESS_WEIGHT = 0.25
_BRIGHTNESS_BIN_COUNT = 64
_MIN_BIN_PROBABILITY = 0.001
_MAX_BRIGHTNESS_LOG_ODDS = 4.5


@dataclass(frozen=True)
class Parallax:
    """The object that stands on the table within a sweep's volume.

    Attributes:
        field: Its flow into the middle frame, and its silhouette.
        optics: With the measured distance of its outline, because the volume may be much larger than the object.
        rays: The sweep's geometry, at the silhouette's resolution.
        table_residual_px: The difference between the table's observed motion and that predicted by the poses.
    """

    field: FlowField
    optics: Optics
    rays: SweepRays
    table_residual_px: float


def measure_parallax(
    frames: Sequence[Frame], sidecar: Sidecar, flow: FlowSettings, search_volume: Volume | None = None
) -> Parallax:
    """Segment the object in the middle frame of a sweep, and compute its flow.

    Args:
        frames: One for each pose of ``sidecar``.
        sidecar: The sweep's geometry.
        flow: Sets the resolution.
        search_volume: Where to search, if that is larger than the sidecar's volume.

    Raises:
        InputError: If the number or the size of the frames differs from the sidecar's.
    """
    _check_frames(frames, sidecar)
    middle_index = len(frames) // 2
    interval = sidecar.stamps[middle_index] - sidecar.stamps[middle_index - 1]
    empty_field = FlowField.create_empty_with_max_cells(
        float(sidecar.stamps[middle_index]), float(interval), frames[0].size, flow.cells
    )
    images = [downsample_image(frame.image, empty_field) for frame in frames]
    image_shape = images[0].shape
    rays = SweepRays(sidecar, 2 / empty_field.cell, image_shape)

    # Bound each pixel's inverse depth by the volume and the table.
    volume = _add_margin(search_volume or sidecar.volume)
    window = rays.compute_window(volume, _WINDOW_MARGIN_PX)
    pixels = rays.make_pixel_grid(tuple(slice(0, length) for length in image_shape))
    far_bounds, near_bounds = rays.intersect_volume(volume, pixels)
    support_planes = _compute_support_planes(sidecar, rays)
    table_inverse_depths = (pixels @ support_planes[-1]).astype(np.float32)
    far_bounds = np.maximum(far_bounds, table_inverse_depths + _MIN_PARALLAX_PX / max(rays.max_parallax_px, 1e-6))
    in_volume = far_bounds < near_bounds
    if not in_volume.any():
        return Parallax(empty_field, sidecar.optics, rays, 0.0)

    # Refine the poses on the table around the stated volume.
    plane_sweep = PlaneSweep(images, rays, window)
    in_stated_volume = in_volume
    if search_volume:
        stated_far_bounds, stated_near_bounds = rays.intersect_volume(_add_margin(sidecar.volume), pixels)
        in_stated_volume = in_volume & (stated_far_bounds < stated_near_bounds)
    is_near = table_inverse_depths > _MIN_TABLE_INVERSE_DEPTH_RATIO / sidecar.distance
    residual_px = plane_sweep.align_to_plane(support_planes[0], ~in_stated_volume & is_near)

    log_ratios, inverse_depths = _compute_foreground_log_ratios(
        plane_sweep, rays, support_planes, table_inverse_depths[window], far_bounds[window], near_bounds[window]
    )
    silhouette = np.zeros(image_shape, np.uint8)
    silhouette[window] = 255 * _segment_foreground(images[middle_index][window], log_ratios, in_volume[window])
    if not silhouette.any():
        return Parallax(empty_field, sidecar.optics, rays, residual_px)

    # The flow follows from each cell's depth.
    cell_pixels = pixels[window][::2, ::2]
    is_foreground = silhouette[window][::2, ::2] > 0
    previous_pixels = rays.reproject_pixels(middle_index - 1, cell_pixels, inverse_depths[::2, ::2])
    displacements = (cell_pixels[..., :2] - previous_pixels) * is_foreground[..., None]
    max_step = np.iinfo(np.int16).max
    field = replace(
        empty_field,
        frame=frames[middle_index],
        origin=(window[1].start // 2, window[0].start // 2),
        vectors=np.rint(displacements * (STEPS_PER_CELL / 2)).clip(-max_step, max_step).astype(np.int16),
        mask=(is_foreground & (log_ratios[::2, ::2] > _CONFIDENT_LOG_RATIO)) * np.uint8(255),
        silhouette=silhouette,
    )
    is_rim = (silhouette > cv2.erode(silhouette, create_square_kernel(_RIM_KERNEL_SIZE_PX)))[window]
    rim_distance_m = 1 / float(np.median(inverse_depths[is_rim]))
    return Parallax(field, replace(sidecar.optics, distance=rim_distance_m), rays, residual_px)


def _check_frames(frames: Sequence[Frame], sidecar: Sidecar) -> None:
    if len(frames) != len(sidecar.poses) or len(frames) < 2:
        raise InputError(
            f"the clip does not fit its sidecar, which has {len(sidecar.poses)} poses: "
            f"it needs one frame for each pose and at least 2, but {len(frames)} were read"
        )
    width, height = frames[0].size
    intrinsics = sidecar.intrinsics
    if (width, height) != (intrinsics.width, intrinsics.height):
        raise InputError(
            f"the clip does not fit its sidecar: its frames are {width}x{height}, "
            f"but the intrinsics describe {intrinsics.width}x{intrinsics.height}"
        )


def _add_margin(volume: Volume) -> Volume:
    return Volume(volume.centre, tuple(np.add(volume.size, 2 * _VOLUME_MARGIN_M)))


def _compute_support_planes(sidecar: Sidecar, rays: SweepRays) -> list[Matrix]:
    """Return the horizontal planes under the object, lowest first. On a stand or a turntable, there are two."""
    bottom_m = sidecar.volume.centre[2] - sidecar.volume.size[2] / 2
    table_m = bottom_m if sidecar.table is None else sidecar.table
    heights_m = sorted({round(bottom_m, 3), round(table_m, 3)})
    return [rays.compute_horizontal_plane(height_m) for height_m in heights_m]


def _compute_foreground_log_ratios(
    plane_sweep: PlaneSweep,
    rays: SweepRays,
    support_planes: list[Matrix],
    table_inverse_depths: Float32Array,
    far_bounds: Float32Array,
    near_bounds: Float32Array,
) -> tuple[Float32Array, Float32Array]:
    """Return each window pixel's log ratio of background cost to foreground cost, and its foreground inverse depth.

    ``far_bounds`` and ``near_bounds`` are the smallest and the largest inverse depth of the object at each pixel.
    """
    in_volume = far_bounds < near_bounds
    far_limit = far_bounds[in_volume].min()
    near_limit = near_bounds[in_volume].max()
    step: Any = max(1 / rays.max_parallax_px, (near_limit - far_limit) / _MAX_PLANE_COUNT)

    background_costs = np.min([_compute_background_costs(plane_sweep, plane) for plane in support_planes], axis=0)
    background_costs[table_inverse_depths <= 0] = np.inf
    distant_limit = _DISTANT_INVERSE_DEPTH_RATIO * far_limit
    is_distant = table_inverse_depths < distant_limit
    if is_distant.any():
        distant_step = max(_DISTANT_STEP_FACTOR * step, far_limit / _MAX_PLANE_COUNT)
        for inverse_depth in np.arange(0, distant_limit, distant_step):
            distant_costs = _compute_background_costs(plane_sweep, np.array([0, 0, inverse_depth]))
            np.minimum(background_costs, distant_costs, out=background_costs, where=is_distant)

    # Each pixel takes the fronto-parallel plane with the lowest cost aggregated over its neighbourhood.
    foreground_costs = np.full_like(far_bounds, MAX_PHOTOMETRIC_COST)
    min_aggregated_costs = np.full_like(far_bounds, np.inf)
    inverse_depths = np.full_like(far_bounds, near_limit)
    for inverse_depth in np.arange(far_limit + step / 2, near_limit + step, step):
        costs_before, costs_after = plane_sweep.compute_costs(np.array([0, 0, inverse_depth]))
        costs = np.asarray(cv2.blur((costs_before + costs_after) / 2, (3, 3)), np.float32)
        in_bounds = (far_bounds <= inverse_depth) & (inverse_depth <= near_bounds + step)
        aggregated_costs = np.where(in_bounds, cv2.blur(costs, (7, 7)) + costs, np.inf)
        is_better = aggregated_costs < min_aggregated_costs
        foreground_costs[is_better] = costs[is_better]
        min_aggregated_costs[is_better] = aggregated_costs[is_better]
        inverse_depths[is_better] = inverse_depth
    background_costs = np.minimum(background_costs, MAX_PHOTOMETRIC_COST)
    return np.log((background_costs + _NOISE_COST) / (foreground_costs + _NOISE_COST)), inverse_depths


def _compute_background_costs(plane_sweep: PlaneSweep, plane: Matrix) -> Float32Array:
    """Return the costs of a background plane. Beside the object, it is occluded either before or after the middle."""
    costs_before, costs_after = (cv2.blur(costs, (3, 3)) for costs in plane_sweep.compute_costs(plane))
    penalty = _OCCLUSION_PENALTY * np.abs(costs_before - costs_after)
    return np.asarray(np.minimum(costs_before, costs_after) + penalty, np.float32)


def _segment_foreground(
    image: Float32Array, log_ratios: Float32Array, in_volume: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return the foreground mask.

    A textureless surface fits any depth, so it takes the label of confident pixels nearby and of similar brightness.
    """
    votes = np.where(in_volume, log_ratios.clip(-1, 1), -1).astype(np.float32)
    smoothed_votes = cv2.GaussianBlur(votes, (0, 0), 2)
    foreground = smoothed_votes > _CONFIDENT_LOG_RATIO
    background = smoothed_votes < -_CONFIDENT_LOG_RATIO / 2
    for _ in range(_SEGMENTATION_ITERATIONS):
        brightness_votes = _BRIGHTNESS_WEIGHT * _compute_brightness_log_odds(image, foreground, background)
        total_votes = np.where(in_volume, votes + brightness_votes, -1).astype(np.float32)
        local_votes = cv2.GaussianBlur(total_votes, (0, 0), 0.8)
        neighbourhood_votes = cv2.blur(total_votes, (11, 11))
        foreground = remove_speckle(local_votes + _NEIGHBOURHOOD_WEIGHT * neighbourhood_votes > 0)
        background = ~foreground
    return foreground


def _compute_brightness_log_odds(
    image: Float32Array, foreground: NDArray[np.bool_], background: NDArray[np.bool_]
) -> Float32Array:
    """Return each pixel's log odds of being foreground, given its brightness. Dark bins are narrower, as noise is."""
    bins = np.asarray(cv2.convertScaleAbs(np.sqrt(image), alpha=(_BRIGHTNESS_BIN_COUNT - 1) / 16), np.uint8)
    log_odds = np.log(_compute_histogram(bins, foreground) / _compute_histogram(bins, background))
    clipped_log_odds = log_odds.clip(-_MAX_BRIGHTNESS_LOG_ODDS, _MAX_BRIGHTNESS_LOG_ODDS)
    return np.asarray(clipped_log_odds, np.float32).take(bins)


def _compute_histogram(bins: NDArray[np.uint8], mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the smoothed and normalized histogram of ``bins`` within ``mask``."""
    counts = cv2.calcHist([bins], [0], mask.view(np.uint8), [_BRIGHTNESS_BIN_COUNT], [0, _BRIGHTNESS_BIN_COUNT])
    smoothed_counts = np.convolve(counts.ravel(), [1, 2, 1], "same")
    return np.asarray(smoothed_counts / (smoothed_counts.sum() + 1) + _MIN_BIN_PROBABILITY)
