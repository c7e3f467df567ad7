"""The stage chain that event detection and object recognition share: frames, results, overlay, bag and progress."""

import signal
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import escape_text
from flow_recognition.cli.runners.output_paths import OutputPaths
from flow_recognition.common.provenance import OVERLAY_KIND, make_signature
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.video.video_writer import write_video

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _FrameResult(Protocol):
    @property
    def frame(self) -> Frame: ...


@contextmanager
def open_stage_chain[Result: _FrameResult](
    source: FrameSource,
    outputs: OutputPaths,
    progress_bar: ProgressBar,
    process_frames: Callable[[Iterable[Frame]], Iterator[Result]],
    draw_overlay: Callable[[Result], NDArray[np.uint8]],
    write_bag: Callable[[Iterable[Result], Path], Generator[Result]],
) -> Iterator[Iterator[Result]]:
    """Provide an iterator over the per-frame results of `source`. The outputs are complete once it is exhausted.

    Leaving the block before that discards the partial outputs.

    Args:
        source: The frames.
        outputs: The overlay and bag stages run only if they have a path here.
        progress_bar: Counts the frames.
        process_frames: Yields one result per frame.
        draw_overlay: Returns the overlay image of a result.
        write_bag: Passes the results through while it writes them to a bag.
    """
    with ExitStack() as stack:
        frames = stack.enter_context(_stop_live_source_on_signal(source))
        results = stack.enter_context(closing(_report_progress(process_frames(frames), source, progress_bar)))
        if outputs.overlay:
            results = stack.enter_context(closing(_write_overlay(results, draw_overlay, outputs.overlay)))
        if outputs.bag:
            results = stack.enter_context(closing(write_bag(results, outputs.bag)))
        yield results


def format_plot_title(source: FrameSource) -> str:
    """Return the file name of `source`, with control characters escaped."""
    return escape_text(Path(source.name).name)


def _report_progress[Result](
    results: Iterable[Result], source: FrameSource, progress_bar: ProgressBar
) -> Generator[Result]:
    stage = Path(source.name).name
    progress_bar.update(stage, 0, source.length)
    for frame_count, result in enumerate(results, start=1):
        progress_bar.update(stage, frame_count, source.length)
        yield result


def _write_overlay[Result: _FrameResult](
    results: Iterable[Result], draw_overlay: Callable[[Result], NDArray[np.uint8]], path: Path
) -> Generator[Result]:
    """Pass `results` through while writing the video.

    As a generator, it does not see its consumer's errors, so a closed pipe is not reported as a failure of the video.
    """
    with write_video(path, metadata={"comment": make_signature(OVERLAY_KIND, path)}) as video:
        for result in results:
            video.write(draw_overlay(result), result.frame.time)
            yield result


@contextmanager
def _stop_live_source_on_signal(source: FrameSource) -> Iterator[Iterable[Frame]]:
    """Provide the frames. On a live source, the first SIGINT or SIGTERM ends them normally, and a second aborts."""
    is_interrupted = False

    def handle_signal(*_: object) -> None:
        nonlocal is_interrupted
        if is_interrupted:
            raise KeyboardInterrupt
        is_interrupted = True

    previous_handlers = {}
    if source.live:
        for signal_number in _STOP_SIGNALS:
            previous_handlers[signal_number] = signal.signal(signal_number, handle_signal)
    try:
        yield takewhile(lambda _: not is_interrupted, source)
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
