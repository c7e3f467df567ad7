"""A progress bar on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import parent_process

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from flow_recognition.cli.output.terminal import escape_text


class ProgressBar:
    """Shows one stage at a time, on a terminal only. It appears with the first update and is erased on exit."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,  # Results must reach a pipe.
            redirect_stderr=True,  # Warnings appear above the bar.
        )
        self._task_id = self._progress.add_task("", total=None)
        is_worker = parent_process() is not None  # A worker must not draw on its parent's terminal.
        self._is_enabled = self._console.is_interactive and not is_worker
        self._is_visible = False

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        self._hide()

    def update(self, stage: str, finished_count: int, total_count: int | None) -> None:
        """Show the progress of `stage`. A `finished_count` of 0 starts a stage; `total_count` is None if unknown."""
        if finished_count == 0:
            self._progress.remove_task(self._task_id)
            self._task_id = self._progress.add_task(escape_text(stage), total=total_count)
        self._progress.update(self._task_id, completed=finished_count)
        self._show()

    def update_and_log(self, stage: str, finished_count: int, total_count: int) -> None:
        """Update the bar, and print a permanent line when the stage ends. A log file receives only these lines."""
        self.update(stage, finished_count, total_count)
        if 0 < finished_count == total_count:
            self._console.print(f"{stage}: {finished_count} done in {self._progress.tasks[0].elapsed:.1f} s")

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Hide the bar while the block prints to standard output, which may be the same terminal."""
        was_visible = self._is_visible
        self._hide()
        yield
        if was_visible:
            self._show()

    def _show(self) -> None:
        if self._is_enabled and not self._is_visible:
            self._is_visible = True
            self._progress.start()

    def _hide(self) -> None:
        if self._is_visible:
            self._is_visible = False
            self._progress.stop()
