"""Run a batch for `detect` or `recognize`, and print its results and errors."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from itertools import chain

import typer

from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import print_error
from flow_recognition.cli.runners.live_topic import run_and_print_topic
from flow_recognition.cli.runners.output_paths import OutputPaths
from flow_recognition.common.storage import remove_partial_files
from flow_recognition.errors import InputError
from flow_recognition.frames.source import FrameSource
from flow_recognition.frames.urls import redact_credentials
from flow_recognition.runtime.batch import run_batch
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.settings import SourceSettings, WorkSettings


def run_and_print_batch[Result](
    process_source: Callable[[FrameSource, OutputPaths], Iterable[Result]],
    print_results: Callable[[str, Iterable[Result]], None],
    sources: Sequence[str],
    outputs: Sequence[OutputPaths],
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Process every source. Results are printed as they are found or, with workers, a file at a time.

    Args:
        process_source: Yields the results of one source, and writes its output files. It may run on a worker.
        print_results: Receives a source's name, without credentials, and its results.
        sources: The SOURCE arguments. Without any, the source is the live topic of `source_settings`.
        outputs: The output paths of every source.
        source_settings: How the sources are opened.
        execution_settings: How the sources are distributed.

    Raises:
        typer.Exit: With code 1, after the last source, if any has failed.
    """
    if not sources:
        run_and_print_topic(process_source, print_results, source_settings.topic, outputs[0])
        return
    absolute_outputs = [paths.make_absolute() for paths in outputs]  # A worker may have another working directory.

    def process_indexed_source(source: FrameSource, index: int) -> Iterable[Result]:
        return process_source(source, absolute_outputs[index])

    progress_bar = ProgressBar()
    executor = BatchExecutor(progress_bar.update, execution_settings)
    batch = run_batch("Files", process_indexed_source, sources, source_settings, executor, streaming=True)
    has_failed = False
    try:
        with progress_bar, closing(batch):
            for source_name, results in zip(sources, batch, strict=True):
                with progress_bar.pause():
                    try:
                        print_results(redact_credentials(source_name), results)
                    except InputError as error:
                        print_error(str(error))
                        has_failed = True
    finally:
        remove_partial_files(filter(None, chain.from_iterable(outputs)))  # A terminated worker leaves its own behind.
    if has_failed:
        raise typer.Exit(1)
