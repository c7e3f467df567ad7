"""Logged warnings on standard error."""

import logging

from flow_recognition.cli.output.terminal import print_logged_warnings

LOGGER = logging.getLogger("flow_recognition.test")


def test_logged_warning_is_escaped_and_printed_once(capsys):
    with print_logged_warnings():
        for _ in range(2):
            LOGGER.warning("%s: skipped a frame", "\x1b[2J[b]\n.mp4")
    assert capsys.readouterr().err == "warning: \\x1b[2J[b]\\n.mp4: skipped a frame\n"


def test_warning_handler_is_removed_after_block(capsys):
    with print_logged_warnings():
        pass
    LOGGER.warning("late")
    assert "warning: late" not in capsys.readouterr().err
