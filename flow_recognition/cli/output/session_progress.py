"""The progress bar and the step prompt of a `trainer_node` session."""

import os
import select
import sys
import termios
from collections.abc import Callable, Iterator
from typing import Protocol

from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import print_status
from flow_recognition.errors import InputError
from flow_recognition.teaching.session.status import SessionStatus


class SessionSource(Protocol):
    """The part of `TrainerClient` that the progress bar uses."""

    def iterate_statuses(self) -> Iterator[SessionStatus]:
        """Yield the session's statuses."""

    def release_step_when(self, is_allowed: Callable[[], object]) -> None:
        """Release the waiting move once `is_allowed` returns true."""


def follow_session(trainer: SessionSource, object_name: str) -> str:
    """Show a session's progress and return its final message, or raise `InputError` if it halts."""
    with ProgressBar() as progress_bar:
        current_stage = ""
        for status in trainer.iterate_statuses():
            is_recording = status.total_count > 0 and status.state != "learning"
            stage = object_name if is_recording else f"{object_name}: {status.message}"
            if not status.has_ended and stage != current_stage:
                current_stage = stage
                progress_bar.update(stage, 0, status.total_count if is_recording else None)
            if is_recording and status.done_count:
                progress_bar.update(current_stage, status.done_count, status.total_count)
            if status.state == "waiting":
                with progress_bar.pause():
                    _prompt_for_step(status.message)
                    trainer.release_step_when(_is_enter_pressed)
    if status.state == "halted":
        raise InputError(f"the session halted: {format_halt_message(status)}")
    return status.message


def format_halt_message(status: SessionStatus) -> str:
    """Return the cause of a halt, with the number of sweeps on disk."""
    if not status.done_count:
        return status.message
    return f"{status.message} (sweeps kept: {status.done_count} of {status.total_count})"


def _prompt_for_step(move_description: str) -> None:
    if sys.stdin.isatty():
        # Keys that were pressed before the prompt must not move the arm.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print_status(f"{move_description}. Enter moves the arm, Ctrl-C ends the session.")


def _is_enter_pressed() -> bool:
    while select.select([sys.stdin], [], [], 0)[0]:
        key = os.read(sys.stdin.fileno(), 1)
        if not key:
            raise InputError("the input has ended, so no further move can be allowed")
        if key == b"\n":
            return True
    return False
