"""Text properties, line styles and file output for all Matplotlib figures."""

import warnings
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from flow_recognition.common.provenance import PLOT_KIND, make_signature
from flow_recognition.common.storage import atomic_output

LITERAL_TEXT_PROPERTIES: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for user-supplied strings, in which a dollar sign must not start math mode."""

_LINE_STYLES = ("-", "--", ":", "-.")
_GREY_STEP = 0.2
_RESOLUTION_DPI = 110


def get_coefficient_style(index: int) -> dict[str, Any]:
    """Return the line properties of coefficient `index`. Line style and grey level vary; colour encodes the label."""
    cycle_index, style_index = divmod(index, len(_LINE_STYLES))
    grey = cycle_index * _GREY_STEP
    return {"color": (grey,) * 3, "linestyle": _LINE_STYLES[style_index], "linewidth": 1, "label": f"a{index + 1}"}


def save_figure(figure: Figure, path: str | Path) -> None:
    """Replace `path` atomically, in the format that its suffix names. The metadata marks the file as a plot."""
    file_format = Path(path).suffix[1:].lower()
    signature = make_signature(PLOT_KIND, Path(path))
    options_by_format: dict[str, dict[str, Any]] = {
        "png": {"metadata": {"Software": signature}},
        "jpg": {"pil_kwargs": {"comment": signature}},
        "svg": {"metadata": {"Creator": signature}},
        "pdf": {"metadata": {"Creator": signature}},
    }
    with atomic_output(path) as partial_file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The image shows a box in its place.
        figure.savefig(partial_file, format=file_format, dpi=_RESOLUTION_DPI, **options_by_format.get(file_format, {}))
