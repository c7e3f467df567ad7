"""Localize the results of `watch` and `observe` with the calibration and the depth that a bag contains."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.localization.camera import CameraModel
from flow_recognition.localization.localizer import FramePositions, TrackLocalizer
from flow_recognition.localization.targets import FrameTargets, list_event_targets, list_object_targets

if TYPE_CHECKING:
    from flow_recognition.events.tracking.pipeline import EventFrameResult
    from flow_recognition.objects.tracking.pipeline import ObjectFrameResult


class SourceLocalizer:
    """A stage that passes per-frame results through. Its attributes describe the result that it yielded last.

    Attributes:
        has_depth: Whether the source has registered depth images.
        camera: None if the source has no usable calibration.
        positions: None without depth or without a camera.
    """

    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self._depth_reader = source.open_depth()
        self.has_depth = self._depth_reader is not None
        self.camera: CameraModel | None = None
        self.positions: FramePositions | None = None

    def localize_events(self, results: Iterable["EventFrameResult"]) -> Generator["EventFrameResult"]:
        """Yield the `results` of `watch` unchanged."""
        return self._localize(results, lambda result: list_event_targets(result.estimate, result.field))

    def localize_objects(self, results: Iterable["ObjectFrameResult"]) -> Generator["ObjectFrameResult"]:
        """Yield the `results` of `observe` unchanged."""
        return self._localize(results, lambda result: list_object_targets(result.belief, result.field))

    def _localize[Result: ("EventFrameResult", "ObjectFrameResult")](
        self, results: Iterable[Result], list_targets: Callable[[Result], FrameTargets]
    ) -> Generator[Result]:
        localizer = TrackLocalizer()
        with closing(self._depth_reader) if self._depth_reader else nullcontext():
            for index, result in enumerate(results):
                if index == 0:
                    self.camera = self._create_camera(result.frame)
                if self._depth_reader and self.camera:
                    targets = list_targets(result)
                    depth = self._depth_reader.read_depth(result.frame) if targets.has_motion else None
                    self.positions = localizer.update(targets, depth, self.camera)
                yield result

    def _create_camera(self, frame: Frame) -> CameraModel | None:
        try:
            calibration = self._source.read_calibration()
            if calibration is None:
                raise InputError("there is no camera_info beside the images; record that topic too")
            return CameraModel(calibration, frame.size)
        except InputError as error:
            if self.has_depth:
                self._source.log_warning(f"the depth is not used: {error}")
            return None
