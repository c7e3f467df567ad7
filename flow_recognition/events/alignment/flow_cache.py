"""The optical flow of training clips, cached on disk so that memory use does not grow with the training set."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import numpy as np
import zstandard
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.events.features.pooling import (
    compute_block_displacements,
    compute_block_velocities,
    get_block_size,
)
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.flow.field import APPEARANCE_CHANNEL_COUNT, FlowField
from flow_recognition.frames.sources import open_source
from flow_recognition.runtime.executor import BatchExecutor, raise_on_errors
from flow_recognition.settings import FlowSettings, SourceSettings

_MIN_CLIP_FRAME_COUNT = 3


@dataclass(frozen=True, eq=False)
class CachedFlowClip:
    """A clip whose flow is stored in a cache file, at the resolution of blocks of 2x2 cells.

    Attributes:
        file: The source of the clip.
        cache_path: The cache file: one record of `_create_record_type` for each frame.
        first_field: The first frame's flow field, which gives the image size and the grid.
        times: Each frame's time, in seconds.
        intervals: Each frame's flow interval, in seconds. Zero for a frame without flow, such as the first.
    """

    file: Path
    cache_path: Path
    first_field: FlowField
    times: NDArray[np.float64]
    intervals: NDArray[np.float64]

    @property
    def block_size_px(self) -> int:
        """Side length of a block, in source pixels."""
        return get_block_size(self.first_field)

    @property
    def image_height(self) -> int:
        return self.first_field.size[1]

    @property
    def mid_times(self) -> NDArray[np.float64]:
        """The midpoint of each frame's interval: the time that its flow describes best."""
        return self.times - self.intervals / 2

    def find_frame_range(self, start_s: float, end_s: float) -> range:
        """Return the indices of the frames whose mid-time is in [`start_s`, `end_s`)."""
        return range(*np.searchsorted(self.mid_times, [start_s, end_s]))

    def read_velocities(self, frames: range) -> Iterator[Float32Array]:
        """Yield each frame's velocity (vx, vy) in blocks per second, shape (2, rows, columns)."""
        for index, record in zip(frames, self._read_records(frames), strict=True):
            yield compute_block_velocities(record["displacements"], self.intervals[index] or np.inf)

    def read_appearances(self, frames: range) -> Iterator[NDArray[np.int8]]:
        """Yield each frame's `FlowField.appearance`, which is zero if nothing changed."""
        for record in self._read_records(frames):
            yield record["appearance"]

    def read_fields(self, frames: range) -> Iterator[FlowField]:
        """Yield each frame's flow field, reconstructed at block resolution, which is all that event tracking reads."""
        row_count, column_count = self.first_field.grid_shape
        for index, record in zip(frames, self._read_records(frames), strict=True):
            vectors = record["displacements"].repeat(2, axis=0).repeat(2, axis=1)[:row_count, :column_count]
            is_moving = (vectors[..., 0] | vectors[..., 1]) != 0
            yield FlowField(
                time=float(self.times[index]),
                interval=float(self.intervals[index]),
                size=self.first_field.size,
                cell=self.first_field.cell,
                origin=(0, 0),
                vectors=vectors,
                mask=is_moving * np.uint8(255),
                camera=record["camera"] if record["camera"].any() else None,
                appearance=record["appearance"],
            )

    def _read_records(self, frames: range) -> Iterator[np.void]:
        record_type = _create_record_type(self.first_field)
        with self.cache_path.open("rb") as cache_file:
            cache_file.seek(frames.start * record_type.itemsize)
            for _ in frames:
                yield np.frombuffer(cache_file.read(record_type.itemsize), record_type)[0]


def _create_record_type(field: FlowField) -> np.dtype[np.void]:
    """Return the type of one frame in a cache file. The ``camera`` of a static camera is all zeros."""
    members = [
        ("camera", np.float32, (2, 3)),
        ("displacements", np.int16, (*field.block_shape, 2)),
        ("appearance", np.int8, (*field.block_shape, APPEARANCE_CHANNEL_COUNT)),
    ]
    return np.dtype(members, align=True)


def _encode_record(field: FlowField) -> bytes:
    record = np.zeros((), _create_record_type(field))
    record["displacements"] = compute_block_displacements(field)
    if field.camera is not None:
        record["camera"] = field.camera
    if field.appearance is not None:
        record["appearance"] = field.appearance
    return record.tobytes()


@contextmanager
def cache_flow(
    files: Sequence[Path], flow_settings: FlowSettings, source_settings: SourceSettings, executor: BatchExecutor
) -> Iterator[dict[Path, CachedFlowClip]]:
    """Compute each file's flow, and yield the clips by file. The cache files are deleted when the context exits.

    Raises:
        InputError: A file cannot be read, is too short, or changes its frame size. The message lists every such file.
    """
    files = list(dict.fromkeys(files))
    with TemporaryDirectory(prefix="flow_recognition-") as cache_directory:
        cache_paths = [Path(cache_directory, str(index)) for index in range(len(files))]
        is_remote = bool(executor.settings.cluster)
        job = partial(_run_flow_job, flow_settings, source_settings, is_remote)
        with closing(executor.map_files("Measuring flow", job, files, source_settings, cache_paths)) as results:
            clips = raise_on_errors(map(_store_job_result, results, files, cache_paths))
        yield {clip.file: clip for clip in clips}


def write_flow_cache(
    file: Path, cache_path: Path, flow_settings: FlowSettings, source_settings: SourceSettings
) -> CachedFlowClip:
    """Compute the flow of `file` and write it to `cache_path`."""
    estimator = FlowEstimator(flow_settings, silhouettes=False)
    first_field = None
    times = []
    intervals = []
    with cache_path.open("wb") as cache_file:
        for frame in open_source(file, source_settings):
            field = estimator.update(frame)
            first_field = first_field or field
            times.append(field.time)
            intervals.append(field.interval)
            cache_file.write(_encode_record(field))
    if first_field is None or len(times) < _MIN_CLIP_FRAME_COUNT:
        raise InputError(
            f"{file}: {len(times)} frames are too few for training; use a clip of at least {_MIN_CLIP_FRAME_COUNT}"
        )
    return CachedFlowClip(file, cache_path, first_field, np.array(times, np.float64), np.array(intervals, np.float64))


def _run_flow_job(
    flow_settings: FlowSettings, source_settings: SourceSettings, is_remote: bool, file: str, cache_path: Path
) -> tuple[CachedFlowClip, bytes]:
    """Cache one file's flow. A remote worker cannot write to `cache_path`, so it returns the compressed cache."""
    if not is_remote:
        return write_flow_cache(Path(file), cache_path, flow_settings, source_settings), b""
    with NamedTemporaryFile(prefix="flow_recognition-") as worker_cache:
        clip = write_flow_cache(Path(file), Path(worker_cache.name), flow_settings, source_settings)
        return clip, b"".join(zstandard.ZstdCompressor().read_to_iter(worker_cache))


def _store_job_result(
    result: tuple[CachedFlowClip, bytes] | InputError, file: Path, cache_path: Path
) -> CachedFlowClip | InputError:
    """Decompress a remote worker's cache to `cache_path`, and return the clip with the caller's paths."""
    if isinstance(result, InputError):
        return result
    clip, compressed_cache = result
    if compressed_cache:
        with cache_path.open("wb") as cache_file:
            zstandard.ZstdDecompressor().copy_stream(BytesIO(compressed_cache), cache_file)
    return CachedFlowClip(file, cache_path, clip.first_field, clip.times, clip.intervals)
