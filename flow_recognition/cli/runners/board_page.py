"""The implementation of `draw-board`."""

from pathlib import Path

from flow_recognition.cli.output.terminal import print_line
from flow_recognition.cli.runners.output_paths import check_output
from flow_recognition.common.provenance import PLOT_KIND
from flow_recognition.errors import InputError
from flow_recognition.settings.calibration import BoardSettings
from flow_recognition.views.board_page import plot_board_page
from flow_recognition.views.figures import save_figure

_VECTOR_SUFFIXES = (".pdf", ".svg")


def run_draw_board(output_file: Path, board: BoardSettings, *, overwrite: bool) -> None:
    """Write `board` in a vector format, which states its physical size."""
    if output_file.suffix.lower() not in _VECTOR_SUFFIXES:
        raise InputError(f"{output_file}: the name must end in {' or '.join(_VECTOR_SUFFIXES)}")
    check_output(output_file, [], PLOT_KIND, overwrite)
    save_figure(plot_board_page(board), output_file)
    print_line(f"Wrote {output_file}. Print it at 100%, and glue it to a flat plate.")
