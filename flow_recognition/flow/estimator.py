"""Estimate dense optical flow between consecutive frames.

The steps are gain control, flicker compensation, change detection, Dense Inverse Search (DIS) patch matching,
ego-motion compensation, Lucas-Kanade refinement, appearance change and, optionally, motion segmentation.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.flow.appearance import compute_appearance_change
from flow_recognition.flow.change_detection import ChangedRegion, detect_change
from flow_recognition.flow.ego_motion import (
    compensate_ego_motion,
    convert_to_source_affine,
    estimate_registration_error,
)
from flow_recognition.flow.exposure import GainControl
from flow_recognition.flow.field import FlowField
from flow_recognition.flow.flicker import remove_flicker
from flow_recognition.flow.parallax_detection import FramePair
from flow_recognition.flow.patch_matching import PatchMatcher
from flow_recognition.flow.refinement import refine_flow
from flow_recognition.flow.segmentation import MotionSegmenter
from flow_recognition.flow.stream_segmentation import MeasuredMotion, StreamSegmenter
from flow_recognition.frames.frame import Frame
from flow_recognition.runtime.thread_limits import is_parallel_job
from flow_recognition.settings import FlowSettings

_SCENE_CUT_FRACTION = 0.33  # If neither the flow nor zero motion explains this fraction of the image, it is a cut.


class FlowEstimator:
    """Dense flow between consecutive frames. Its cost depends on the settings, not on the image's size.

    Args:
        settings: The grid resolution, the noise level and the maximum frame interval.
        silhouettes: Whether to segment moving objects. Object recognition needs it; event recognition does not.
        create_segmenter: Returns the segmenter for a static camera, given its first downsampled image.

    Attributes:
        silhouettes: May be changed between frames, which does not interrupt the flow.
    """

    def __init__(
        self,
        settings: FlowSettings = FlowSettings(),
        silhouettes: bool = True,
        *,
        create_segmenter: Callable[[NDArray[np.float32]], MotionSegmenter] = MotionSegmenter,
    ) -> None:
        self.settings = settings
        self.silhouettes = silhouettes
        self._create_segmenter = create_segmenter
        self._segmenter: StreamSegmenter | None = None
        self._matcher = PatchMatcher()
        self._gain_control = GainControl()
        self._gain = 1.0
        self._previous_frame: Frame | None = None
        self._previous_image = np.zeros((0, 0), np.float32)

    def update(self, frame: Frame) -> FlowField:
        """Return the flow from the previous frame to `frame`.

        A new size, a gap, a scene cut or a time that does not advance gives a field with an interval of zero.
        """
        empty_field = FlowField.create_empty_with_max_cells(
            frame.time, self._compute_interval(frame), frame.size, self.settings.cells
        )
        gain = self._gain_control.update(frame.image, is_first_frame=not empty_field.interval)
        current = downsample_image(frame.image, empty_field, gain)
        previous = self._previous_image
        previous_frame = self._previous_frame
        has_gain_changed = gain != self._gain
        self._gain = gain
        self._previous_frame = frame
        self._previous_image = current
        if not (previous_frame and empty_field.interval):
            return self._restart_stream(empty_field)

        if has_gain_changed:  # Both images get the same gain, so that its change is not mistaken for motion.
            previous = downsample_image(previous_frame.image, empty_field, gain)
        if has_gain_changed or not self.silhouettes:
            self._segmenter = None
        if self.silhouettes and not self._segmenter:
            self._segmenter = StreamSegmenter(previous, self._create_segmenter)

        previous = remove_flicker(current, previous)
        change = detect_change(current, previous, self.settings.noise)
        if change:
            return self._measure_flow(empty_field, (frame, previous_frame), (current, previous), change)
        if self._segmenter:
            self._segmenter.skip_static_frame()
        return empty_field

    def _measure_flow(
        self,
        empty_field: FlowField,
        frames: tuple[Frame, Frame],
        images: tuple[NDArray[np.float32], NDArray[np.float32]],
        change: ChangedRegion,
    ) -> FlowField:
        """Compensate ego-motion, measure the flow within the changed region, and segment the moving objects."""
        noise = self.settings.noise
        current, previous = images
        pixel_window = tuple(slice(2 * axis.start, 2 * axis.stop) for axis in change.cells)
        current_crop = np.ascontiguousarray(current[pixel_window])
        previous_crop = np.ascontiguousarray(previous[pixel_window])
        backward_flow = self._matcher.compute_backward_flow(current_crop, previous_crop)
        crop_fraction = current_crop.size / current.size
        ego_motion = None
        pairs = None
        if crop_fraction == 1:
            original_pair = FramePair(current_crop, previous_crop, backward_flow)
            previous_crop, backward_flow, ego_motion = compensate_ego_motion(*original_pair)
            pairs = original_pair, FramePair(current_crop, previous_crop, backward_flow)
            previous = previous_crop

        vectors = np.zeros((*empty_field.grid_shape, 2), np.int16)
        mask = np.zeros(empty_field.grid_shape, np.uint8)
        registration_error = estimate_registration_error(ego_motion, current_crop.shape)
        crop_vectors, crop_mask, unexplained_fraction = refine_flow(
            (current_crop, previous_crop), backward_flow, noise, change.noise_variance, registration_error
        )
        vectors[change.cells] = crop_vectors
        mask[change.cells] = crop_mask
        if unexplained_fraction * crop_fraction > _SCENE_CUT_FRACTION:
            return self._restart_stream(empty_field)

        is_moving = vectors.view(np.int32)[..., 0] != 0  # Tests both int16 components at once.
        column, row, column_count, row_count = cv2.boundingRect(is_moving.view(np.uint8))
        window = np.s_[row : row + row_count, column : column + column_count]
        camera = None if ego_motion is None else convert_to_source_affine(ego_motion, current.shape, empty_field.cell)
        field = replace(empty_field, origin=(column, row), vectors=vectors[window], mask=mask[window], camera=camera)
        field = replace(field, appearance=compute_appearance_change(current, change, noise, field.block_shape))
        if self._segmenter is None:
            return field
        motion = MeasuredMotion(frames, (current, previous), (vectors, mask), ego_motion, pairs, self._gain)
        masks = self._segmenter.update(motion, noise, field.interval)
        if masks is None:
            return field
        return replace(field, silhouette=masks.moving, subject=masks.subject, frame=frames[0])

    def _restart_stream(self, empty_field: FlowField) -> FlowField:
        self._segmenter = None
        return replace(empty_field, interval=0.0)

    def _compute_interval(self, frame: Frame) -> float:
        """Return the seconds since the previous frame, or 0 if `frame` does not continue its stream."""
        if self._previous_frame is None or self._previous_frame.size != frame.size:
            return 0.0
        interval = round(frame.time - self._previous_frame.time, 6)
        return interval if 0 < interval <= self.settings.max_gap else 0.0


def downsample_image(image: NDArray[np.uint8], field: FlowField, gain: float = 1.0) -> NDArray[np.float32]:
    """Return `image` times `gain` at two pixels per cell, smoothed so that its derivatives hold over a pixel or two."""
    row_count, column_count = field.grid_shape
    image = image[: row_count * field.cell, : column_count * field.cell]
    if gain != 1:  # Before the averaging, which rounds to whole gray levels.
        image = np.asarray(cv2.convertScaleAbs(image, alpha=gain), np.uint8)
    while len(image) > 4 * row_count:  # OpenCV halves ten times as fast as it averages over any other ratio.
        even_crop = image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2]
        image = np.asarray(cv2.resize(even_crop, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    interpolation = cv2.INTER_AREA if field.cell > 2 else cv2.INTER_LINEAR
    resized = cv2.resize(image, (2 * column_count, 2 * row_count), interpolation=interpolation)
    return np.asarray(cv2.GaussianBlur(resized.astype(np.float32), (3, 3), 0), np.float32)


def compute_flow_stream(
    frames: Iterable[Frame], settings: FlowSettings, silhouettes: bool
) -> Iterator[tuple[Frame, FlowField]]:
    """Yield every frame with its flow field. If a core is free, a worker thread prefetches the next pair."""
    estimator = FlowEstimator(settings, silhouettes)
    pairs = ((frame, estimator.update(frame)) for frame in frames)
    if is_parallel_job.get() or len(os.sched_getaffinity(0)) == 1:
        yield from pairs
        return
    with ThreadPoolExecutor(max_workers=1) as executor:
        next_pair_future = executor.submit(next, pairs, None)
        while True:
            pair = next_pair_future.result()
            if pair is None:
                return
            next_pair_future = executor.submit(next, pairs, None)
            yield pair
