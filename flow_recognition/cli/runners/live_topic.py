"""The live ROS topic that `detect` and `recognize` read when the command line names no source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from flow_recognition.cli.output.terminal import print_status
from flow_recognition.cli.runners.output_paths import OutputPaths
from flow_recognition.cli.runners.record_source import open_topic_source
from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.source import FrameSource
from flow_recognition.recording.capture import read_until_error
from flow_recognition.runtime.thread_limits import limit_library_threads

_QUEUE_DEPTH = 10
"""Absorbs a slow frame, and bounds the latency on a machine that is slower than the camera."""


def list_source_names(sources: Sequence[str], topic: str) -> Sequence[str]:
    """Return `sources`, or else the live `topic`. Raise `InputError` if both are empty."""
    if not sources and not topic:
        raise InputError("no source is given: name a SOURCE, or a live ROS topic with --topic")
    return sources or [topic]


def run_and_print_topic[Result](
    process_source: Callable[[FrameSource, OutputPaths], Iterable[Result]],
    print_results: Callable[[str, Iterable[Result]], None],
    topic: str,
    outputs: OutputPaths,
) -> None:
    """Process `topic`, and print the results as they are found. The arguments are those of `run_and_print_batch`."""
    source = _StartedSource(open_topic_source(topic, _QUEUE_DEPTH))
    with limit_library_threads():
        print_results(topic, process_source(source, outputs))


class _StartedSource(FrameSource):
    """A live source that can be read once, and that ends normally when it fails, so that the outputs are kept.

    The constructor waits for the first frame. Once processing has begun, Ctrl-C takes effect only at the next frame.
    """

    live = True

    def __init__(self, source: FrameSource) -> None:
        super().__init__(source.name)
        frames = iter(source)
        first_frame = next(frames)
        self._frames = read_until_error(chain([first_frame], frames), print_status)

    def _read(self) -> Iterator[Frame]:
        return self._frames
