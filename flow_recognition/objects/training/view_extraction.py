"""Extraction of reference views from an object's training clips, and synthesis of further ones from its visual hull."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import prefix_errors
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.sources import open_source
from flow_recognition.objects.geometry.optics import SIZE_IN_METRES, SIZE_IN_RADIANS, Optics
from flow_recognition.objects.geometry.parallax import measure_parallax
from flow_recognition.objects.geometry.rays import SweepRays
from flow_recognition.objects.geometry.sidecar import Sidecar, Volume, compute_unit_vectors, read_sidecar
from flow_recognition.objects.geometry.visual_hull import PosedSilhouette, VisualHull
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.tracking.detection import detect_largest_object
from flow_recognition.settings import FlowSettings, SourceSettings

FAR_DISTANCE_FACTOR = 2
"""A visual hull is rendered from this many times the camera's distance."""
_MAX_VIEWS_PER_CLIP = 2000
_MAX_MISS_FRACTION = 0.02
_AZIMUTH_COUNT_BY_ELEVATION_DEG = {-12: 20, 0: 30, 8: 30, 18: 26, 35: 20, 55: 14, 75: 6}
"""The directions from which a visual hull is rendered."""


class ReferenceView(NamedTuple):
    """One entry of each array of an `ObjectTemplate`."""

    descriptor: NDArray[np.uint8]
    log_sizes: NDArray[np.float32]
    direction: tuple[float, float]
    clip_name: str


class ClipViews(NamedTuple):
    """What one training clip contributes. ``silhouette`` is None unless it is suitable for voxel carving."""

    views: list[ReferenceView]
    sidecar: Sidecar | None
    silhouette: PosedSilhouette | None


def extract_views(clip: Path, method: str, optics: Optics, flow: FlowSettings, source: SourceSettings) -> ClipViews:
    """Return the reference views of the largest moving object in ``clip``.

    Args:
        clip: A video, an image directory or a bag.
        method: The name of the recognition method.
        optics: Applies if the clip has no sidecar. As in recognition, a bag's ``camera_info`` completes it.
        flow: How the flow is computed.
        source: How the clip is read.
    """
    sidecar = read_sidecar(clip)
    frames = open_source(clip, source)
    direction = sidecar.direction if sidecar else (np.nan, np.nan)
    optics = sidecar.optics if sidecar else optics.apply_calibration(frames.read_calibration())
    fields: Iterable[FlowField] = map(FlowEstimator(flow).update, frames)
    silhouette_index = None
    if sidecar and sidecar.table is not None:
        sweep_frames = list(islice(frames, len(sidecar.poses) + 1))  # One more reveals a clip that is too long.
        with prefix_errors(str(clip)):
            parallax = measure_parallax(sweep_frames, sidecar, flow)
        fields = [parallax.field]
        optics = parallax.optics
        silhouette_index = 0
    elif sidecar and sidecar.sweep == "slide_across":  # Flow alone gives a whole outline only under translation.
        silhouette_index = len(sidecar.poses) // 2

    views = []
    silhouette = None
    stride = 1
    for index, field in enumerate(fields):
        if sidecar and index == silhouette_index and field.silhouette is not None:
            rays = SweepRays(sidecar, 2 / field.cell, field.silhouette.shape)
            silhouette = PosedSilhouette(field.silhouette, rays)
        if index % stride:
            continue
        with prefix_errors(str(clip)):
            detection = detect_largest_object(field, METHODS[method], optics, remove_arms=not sidecar)
        if detection:
            views.append(ReferenceView(detection.view.descriptor, detection.view.log_sizes, direction, clip.name))
        if len(views) > _MAX_VIEWS_PER_CLIP:
            views = views[::2]
            stride *= 2
    return ClipViews(views, sidecar, silhouette)


def carve_hulls(
    clips: Iterable[ClipViews], max_miss_fraction: float
) -> Iterator[tuple[VisualHull, list[tuple[Sidecar, ClipViews]]]]:
    """Yield the visual hull of each placement of the object that gives one, with the sweeps of that placement.

    Args:
        clips: Those without a sidecar or without a view are ignored.
        max_miss_fraction: See `VisualHull.from_silhouettes`.
    """
    placements: dict[tuple[int, Volume], list[tuple[Sidecar, ClipViews]]] = defaultdict(list)
    for clip in clips:
        if clip.views and clip.sidecar:
            placements[clip.sidecar.placement, clip.sidecar.volume].append((clip.sidecar, clip))
    for (_, volume), sweeps in placements.items():
        silhouettes = [clip.silhouette for _, clip in sweeps if clip.silhouette]
        hull = VisualHull.from_silhouettes(silhouettes, volume, max_miss_fraction)
        if hull:
            yield hull, sweeps


def synthesize_hull_views(clips: Sequence[ClipViews], method: str) -> list[ReferenceView]:
    """Return views from viewpoints that an arm cannot reach. Each has the clip name of its placement's first clip.

    A wrist camera stays above the table and near the object, whereas recognition mostly sees the object from the side
    and from further away.
    """
    table_clips = [clip for clip in clips if clip.sidecar and clip.sidecar.table is not None]
    synthetic_views = []
    for hull, sweeps in carve_hulls(table_clips, _MAX_MISS_FRACTION):
        real_views = [clip.views[0] for _, clip in sweeps]
        real_directions = compute_unit_vectors(np.array([view.direction for view in real_views]))
        # Sizes in image heights and in radians are stored as the wrist camera would have measured them.
        log_size_offsets = np.median([view.log_sizes - view.log_sizes[SIZE_IN_METRES] for view in real_views], axis=0)
        camera_distance_m = float(np.exp(-log_size_offsets[SIZE_IN_RADIANS]))
        for direction in _generate_directions():
            field, optics = hull.render_view(direction, FAR_DISTANCE_FACTOR * camera_distance_m)
            detection = detect_largest_object(field, METHODS[method], optics, remove_arms=False)
            if detection:
                view = detection.view
                log_sizes = view.log_sizes[SIZE_IN_METRES] + log_size_offsets
                descriptor = view.descriptor
                if METHODS[method].needs_frames:  # A hull has no colours; the nearest real view lends its appearance.
                    nearest_view = real_views[np.argmax(real_directions @ compute_unit_vectors(np.array(direction)))]
                    descriptor = np.concatenate([descriptor[:2], nearest_view.descriptor[2:]])
                synthetic_views.append(ReferenceView(descriptor, log_sizes, direction, real_views[0].clip_name))
    return synthetic_views


def _generate_directions() -> Iterator[tuple[float, float]]:
    """Yield azimuths and elevations in degrees. Adding the elevation staggers the azimuths of successive rings."""
    for elevation, azimuth_count in _AZIMUTH_COUNT_BY_ELEVATION_DEG.items():
        for azimuth in np.linspace(-180, 180, azimuth_count, endpoint=False):
            yield azimuth + elevation, elevation
