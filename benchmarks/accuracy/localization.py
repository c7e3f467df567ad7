"""3D positions of gestures and objects in rendered RGB-D clips from 0.5 to 5 m, with depth noise and holes.

A gesture's true position is the centre of its hand, although its arm moves too. An object's is the centroid of its
visible surface.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.support.harness import Row
from benchmarks.support.rgbd_scenes import (
    compute_hand_centres,
    degrade_depth,
    render_clip,
    sample_box_at,
    sample_gesture_at,
)
from flow_recognition import FlowEstimator, FlowSettings, load_model, watch
from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.common.box import Box
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.localizer import TrackLocalizer
from flow_recognition.localization.measurement import MotionMap, Position
from flow_recognition.localization.targets import FrameTargets, Target, list_event_targets

_DISTANCES_M = (0.5, 1.0, 2.0, 3.5, 5.0)
_SEED_COUNT = 4
_TOLERANCE_M = 0.05
_RELATIVE_TOLERANCE = 0.03
_CHI_SQUARED_95 = 7.81
"""For three degrees of freedom."""
_MIN_EVENT_OVERLAP = 0.5


@dataclass
class _Scores:
    """The errors of one kind of position, as multiples of the tolerance."""

    errors: list[float] = field(default_factory=list)
    range_errors: list[float] = field(default_factory=list)
    squared_mahalanobis_distances: list[float] = field(default_factory=list)
    missing_count: int = 0

    def add_position(self, position: Position | None, true_point: Float64Array) -> None:
        if position is None:
            self.missing_count += 1
            return
        error = position.point - true_point
        tolerance_m = max(_TOLERANCE_M, _RELATIVE_TOLERANCE * float(np.linalg.norm(true_point)))
        self.errors.append(float(np.linalg.norm(error)) / tolerance_m)
        self.range_errors.append(float(abs(error[2])) / tolerance_m)
        self.squared_mahalanobis_distances.append(float(error @ np.linalg.solve(position.covariance, error)))

    def format_row(self, title: str) -> Row:
        count = len(self.errors) + self.missing_count
        coverage = np.mean(np.less(self.squared_mahalanobis_distances, _CHI_SQUARED_95))
        return (
            title,
            "within 5 cm or 3%",
            f"{np.less(self.errors, 1).sum() / count:.0%} of {count} (depth alone: "
            f"{np.less(self.range_errors, 1).sum() / count:.0%}; no position: {self.missing_count}); median error "
            f"{np.median(self.errors):.2f} of the tolerance; {coverage:.0%} inside the 95% ellipsoid",
        )


def run_benchmark() -> Iterator[Row]:
    """Yield the accuracy and the covariance's coverage for objects, gesture tracks and gesture events."""
    model = load_model("builtin")
    object_scores = _Scores()
    track_scores = _Scores()
    event_scores = _Scores()
    for distance_index, distance_m in enumerate(_DISTANCES_M):
        for seed in range(_SEED_COUNT):
            _score_object(np.random.default_rng([seed, distance_index]), distance_m, object_scores)
            _score_gesture(np.random.default_rng([seed, distance_index]), distance_m, model, track_scores, event_scores)
    yield object_scores.format_row("Position of a moving, then resting box, per frame")
    yield track_scores.format_row("Position of a gesture's track, per frame")
    yield event_scores.format_row("Position of a gesture's event")


def _score_gesture(
    rng: np.random.Generator, distance_m: float, model: EventModel, track_scores: _Scores, event_scores: _Scores
) -> None:
    """Score the tracks of the built-in model that are on the gesture, and its events that have the right label."""
    clip = render_clip(sample_gesture_at(rng, distance_m), rng)
    annotation = clip.annotations[0]
    is_active = np.isfinite(annotation.phases)
    times = np.array([frame.time for frame in clip.frames])
    hand_centres = compute_hand_centres(clip.scene)
    camera = CameraModel(clip.calibration, clip.frames[0].size)
    localizer = TrackLocalizer()
    for index, result in enumerate(watch(model, clip.frames)):
        depth = degrade_depth(clip.true_depths[index], clip.calibration.k[0], rng)
        positions = localizer.update(list_event_targets(result.estimate, result.field), depth, camera)
        x, y, width, height = annotation.boxes[index]
        for track in result.estimate.tracks:
            if is_active[index] and abs(track.box.x - x) < width / 2 and abs(track.box.y - y) < height / 2:
                track_scores.add_position(positions.tracks.get(track.id), hand_centres[index])
        for event, position in zip(result.estimate.events, positions.events, strict=True):
            is_in_event = (times >= event.start) & (times <= event.end)
            if event.label == annotation.label and is_active[is_in_event].mean() >= _MIN_EVENT_OVERLAP:
                event_scores.add_position(position, hand_centres[is_in_event].mean(axis=0))


def _score_object(rng: np.random.Generator, distance_m: float, scores: _Scores) -> None:
    """Score the positions from the motion mask in the true box, from the first frame that has such a mask."""
    scene = sample_box_at(rng, distance_m)
    clip = render_clip(scene, rng)
    empty_room = replace(scene, shapes=scene.shapes[:-1])
    room_depths = render_clip(empty_room, rng).true_depths
    camera = CameraModel(clip.calibration, clip.frames[0].size)
    estimator = FlowEstimator(FlowSettings(), silhouettes=True)
    localizer = TrackLocalizer()
    has_moved = False
    for frame, true_depth, room_depth in zip(clip.frames, clip.true_depths, room_depths, strict=True):
        flow = estimator.update(frame)
        motion = None if flow.silhouette is None else MotionMap(flow.silhouette, flow.cell / 2, flow.size)
        box, true_point = _measure_true_surface(true_depth, room_depth, camera)
        depth = degrade_depth(true_depth, clip.calibration.k[0], rng)
        positions = localizer.update(FrameTargets(frame.time, [Target(1, box, motion)]), depth, camera)
        has_moved = has_moved or motion is not None
        if has_moved:
            scores.add_position(positions.tracks.get(1), true_point)


def _measure_true_surface(
    depth: Float32Array, room_depth: Float32Array, camera: CameraModel
) -> tuple[Box, Float64Array]:
    rows, columns = np.nonzero(depth < room_depth)
    pixels = np.column_stack([columns, rows]) + 0.5
    centre = (pixels.min(axis=0) + pixels.max(axis=0)) / 2
    box = Box(*centre.tolist(), *(np.ptp(pixels, axis=0) + 1).tolist())
    return box, (camera.compute_rays(pixels) * depth[rows, columns, None]).mean(axis=0)
