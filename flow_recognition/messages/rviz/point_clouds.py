"""Samples, tracks and the image plane as ``PointCloud2``: the standard message for a table with named columns.

``x``, ``y`` and ``z`` are a position on the RViz panel, in metres. ``u`` and ``v`` are image pixels.
"""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import IndexArray
from flow_recognition.events.filter.particles import Samples, StateIndex, X, Y, resample_systematic
from flow_recognition.events.tracking.results import Track
from flow_recognition.messages.factory import LARGE_MESSAGE_BYTES, Message, MessageFactory
from flow_recognition.messages.rviz.layout import IMAGE_DEPTH_M, SAMPLE_DEPTH_M, ImagePlane
from flow_recognition.views.style import get_label_colour

_DATATYPES = {"<u4": 6, "<f4": 7}  # PointField.UINT32 and FLOAT32


def _make_point_dtype(*field_names: str) -> np.dtype[np.void]:
    """Return the dtype of a point with these fields after x, y and z, which PCL expects first."""
    return np.dtype([(name, "<u4" if name in ("id", "rgba") else "<f4") for name in ("x", "y", "z", *field_names)])


# Field names are a released format, so they do not follow the names of the state's rows.
_STATE_ROWS_BY_FIELD = {
    "u": StateIndex.X,
    "v": StateIndex.Y,
    "extent": StateIndex.EXTENT,
    "rate": StateIndex.RATE,
    "amplitude": StateIndex.AMPLITUDE,
    "phase": StateIndex.PHASE,
    "vx": StateIndex.VX,
    "vy": StateIndex.VY,
    "facing": StateIndex.FACING,
    "age": StateIndex.AGE,
    "origin": StateIndex.ORIGIN,
    "fit": StateIndex.FIT,
}
_PARTICLE_DTYPE = _make_point_dtype("rgba", "model", *_STATE_ROWS_BY_FIELD, "weight", "id", "scale_rate")
_TRACK_DTYPE = _make_point_dtype("u", "v", "id", "phase", "rate", "amplitude", "probability")
_PIXEL_DTYPE = _make_point_dtype("intensity")

MAX_PARTICLE_COUNT = LARGE_MESSAGE_BYTES // _PARTICLE_DTYPE.itemsize
_OPAQUE_WEIGHT = 1e-3  # A sample with at least this weight is drawn fully opaque.
_RESAMPLING_OFFSET = 0.5  # Constant, so that drawing consumes no random number.
_PLANE_PITCH_M = 0.008  # Metres between neighbouring points of the image plane.


def make_particles_message(
    factory: MessageFactory,
    header: Message,
    plane: ImagePlane,
    samples_by_track: Mapping[int, Samples],
    label_indices: IndexArray,
) -> Message:
    """Return a cloud with one point per sample, track after track. Colour encodes the label, and opacity the weight.

    `label_indices` maps each motion model to its label, whose index is the `model` field.
    """
    max_sample_count = MAX_PARTICLE_COUNT // len(samples_by_track)
    points = [
        _make_particle_points(plane, track_id, _downsample(samples, max_sample_count), label_indices)
        for track_id, samples in samples_by_track.items()
    ]
    return _make_cloud_message(factory, header, np.concatenate(points))


def make_track_states_message(
    factory: MessageFactory, header: Message, plane: ImagePlane, tracks: Sequence[Track]
) -> Message:
    """Return a cloud with one point per track, which holds its expected state."""
    rows = []
    for track in tracks:
        position = plane.project_pixels(track.box.x, track.box.y)
        state = (track.phase, track.rate, track.amplitude, track.probability)
        rows.append((*position, track.box.x, track.box.y, track.id, *state))
    return _make_cloud_message(factory, header, np.array(rows, _TRACK_DTYPE))


def make_image_plane_message(
    factory: MessageFactory, header: Message, plane: ImagePlane, image: NDArray[np.uint8] | None
) -> Message:
    """Return the downsampled image as a cloud behind the samples. Every viewer draws points; few draw a texture."""
    if image is None:
        return _make_cloud_message(factory, header, np.zeros(0, _PIXEL_DTYPE))
    column_count = max(round(plane.width / _PLANE_PITCH_M), 1)
    row_count = max(round(plane.height / _PLANE_PITCH_M), 1)
    x_fractions = (np.arange(column_count) + 0.5) / column_count
    y_fractions = (np.arange(row_count) + 0.5) / row_count
    positions = plane.compute_points(x_fractions, y_fractions[:, None], IMAGE_DEPTH_M)
    points = _make_points(_PIXEL_DTYPE, positions.reshape(-1, 3))
    points["intensity"] = cv2.resize(image, (column_count, row_count), interpolation=cv2.INTER_AREA).ravel()
    return _make_cloud_message(factory, header, points)


def _make_particle_points(
    plane: ImagePlane, track_id: int, samples: Samples, label_indices: IndexArray
) -> NDArray[np.void]:
    """Return one track's samples as points of `_PARTICLE_DTYPE`."""
    points = _make_points(_PARTICLE_DTYPE, plane.project_pixels(samples.state[X], samples.state[Y], SAMPLE_DEPTH_M))
    for field_name, row in _STATE_ROWS_BY_FIELD.items():
        points[field_name] = samples.state[row]
    points["weight"] = samples.weights
    points["id"] = track_id
    points["scale_rate"] = samples.state[StateIndex.SCALE_RATE]
    sample_labels = label_indices[samples.motion_indices]
    points["model"] = sample_labels
    labels, colour_indices = np.unique(sample_labels, return_inverse=True)
    label_colours = np.reshape([get_label_colour(label)[::-1] for label in labels.tolist()], (-1, 3))
    opacities = np.sqrt(np.minimum(samples.weights / _OPAQUE_WEIGHT, 1))
    # Blue, green, red and alpha bytes form the little-endian 0xAARRGGBB that RViz expects.
    channels = np.rint(255 * np.column_stack([label_colours[colour_indices], opacities])).astype(np.uint8)
    points["rgba"] = channels.view("<u4")[:, 0]
    return points


def _downsample(samples: Samples, max_sample_count: int) -> Samples:
    """Return at most `max_sample_count` samples of the same posterior. Resampled duplicates merge into one weight."""
    if len(samples) <= max_sample_count:
        return samples
    total_weight = samples.weights.sum()
    if not total_weight > 0:
        return Samples.empty()
    drawn_indices = resample_systematic(samples.weights, max_sample_count, _RESAMPLING_OFFSET)
    kept_indices, copy_counts = np.unique(drawn_indices, return_counts=True)
    return Samples(samples.state[:, kept_indices], copy_counts * (total_weight / max_sample_count))


def _make_points(dtype: np.dtype[np.void], positions: NDArray[np.float64]) -> NDArray[np.void]:
    """Return points at `positions` (N x 3), with all other fields zero."""
    points = np.zeros(len(positions), dtype)
    points["x"], points["y"], points["z"] = positions.T
    return points


def _make_cloud_message(factory: MessageFactory, header: Message, points: NDArray[np.void]) -> Message:
    """Return a structured array as an unordered `PointCloud2`."""
    fields = [
        factory("sensor_msgs/msg/PointField", name=name, offset=offset, datatype=_DATATYPES[dtype.str], count=1)
        for name, (dtype, offset, *_) in (points.dtype.fields or {}).items()
    ]
    return factory(
        "sensor_msgs/msg/PointCloud2",
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        is_bigendian=False,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=points.view(np.uint8),
        is_dense=True,
    )
