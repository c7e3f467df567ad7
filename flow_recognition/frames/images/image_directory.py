"""Read a directory of numbered images as a frame source."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from flow_recognition.errors import InputError, prefix_errors
from flow_recognition.frames.color import DecodedImage
from flow_recognition.frames.file_types import IMAGE_SUFFIXES, list_image_files
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.images.image_files import decode_image_file, decode_image_file_color
from flow_recognition.frames.images.image_sequence import order_image_files
from flow_recognition.frames.intensity import IntensityScaler
from flow_recognition.frames.skipped_frames import SkippedFrameLog
from flow_recognition.frames.source import FrameSource
from flow_recognition.settings import SourceSettings


class ImageDirectorySource(FrameSource):
    """The images of one directory, in the order of the numbers in their names. Damaged images are skipped."""

    def __init__(self, name: str, directory: Path, frame_rate_hz: float) -> None:
        """List the images. If `frame_rate_hz` is the default, names that are timestamps give the frame times."""
        super().__init__(name)
        files = list_image_files(directory)
        if not files:
            suffixes = " ".join(sorted(IMAGE_SUFFIXES))
            raise InputError(f"the directory contains no images ({suffixes}) and no metadata.yaml of a bag")
        self._sequence = order_image_files(files)
        self.length = len(self._sequence.files)
        if self._sequence.times_s is not None and frame_rate_hz == SourceSettings.folder_rate:
            self._times_s = self._sequence.times_s
        else:
            self._times_s = [index / frame_rate_hz for index in range(self.length)]

    def _read(self) -> Iterator[Frame]:
        self._warn_about_ignored_files()
        scaler = IntensityScaler()
        skipped_frames = SkippedFrameLog(self)
        start_time_s = None
        for file, time_s in zip(self._sequence.files, self._times_s, strict=True):
            with prefix_errors(file.name):
                data = file.read_bytes()
            try:
                image = DecodedImage(decode_image_file(data), partial(decode_image_file_color, data))
            except InputError as error:
                skipped_frames.add_skipped_frame(f"{file.name}: {error}")
                continue
            skipped_frames.add_intact_frame()
            if start_time_s is None:
                start_time_s = time_s
            yield Frame.from_decoded_image(scaler.convert_with_color(image), time_s - start_time_s)
        skipped_frames.finish()

    def _warn_about_ignored_files(self) -> None:
        ignored_files = self._sequence.ignored_files
        if ignored_files:
            self.log_warning(
                f"ignored {len(ignored_files)} image(s), such as {ignored_files[0].name!r}, whose names do not follow "
                f"the pattern of {self._sequence.files[-1].name!r}",
            )
