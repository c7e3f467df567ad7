"""The implementation of `inspect`."""

from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from flow_recognition.cli.output.model_tables import print_motion_table, print_object_table
from flow_recognition.cli.output.terminal import print_line, print_paragraph
from flow_recognition.cli.runners.output_paths import check_output
from flow_recognition.common.archive import ArchiveKindError
from flow_recognition.common.provenance import PLOT_KIND
from flow_recognition.errors import InputError
from flow_recognition.events.model.serialization import load_model, resolve_model_path
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.settings import FlowSettings


def run_inspect(model_file: str, requested_labels: Sequence[str], plot: Path | None, overwrite: bool) -> None:
    """Print the contents of an event or object model: `requested_labels`, or all labels if that is empty."""
    try:
        _inspect_event_model(model_file, requested_labels, plot, overwrite)
    except ArchiveKindError:
        _inspect_object_model(model_file, requested_labels, plot)


def _inspect_event_model(model_file: str, requested_labels: Sequence[str], plot: Path | None, overwrite: bool) -> None:
    model = load_model(model_file)
    labels = _select_labels(requested_labels, model.labels, model_file)
    if plot:
        from flow_recognition.views.figures import save_figure
        from flow_recognition.views.model_plot import plot_model

        check_output(plot, [resolve_model_path(model_file)], PLOT_KIND, overwrite)
        save_figure(plot_model(model, labels), plot)
    print_paragraph(f"Likelihood: {model.likelihood}. Threshold: {model.calibration.threshold:.2f}.")
    _print_flow_settings(model.flow)
    print_motion_table([motion for label in labels for motion in model.get_variants(label)])
    if plot:
        print_line()
        print_line(f"Wrote {plot}")


def _inspect_object_model(model_file: str, requested_labels: Sequence[str], plot: Path | None) -> None:
    model = load_object_model(model_file)
    normalized_labels = [normalize("NFC", label) for label in requested_labels]  # The form that the trainer stores.
    labels = _select_labels(normalized_labels, model.names, model_file)
    if plot:
        raise InputError(f"{model_file}: is an object model, and --output plots only an event model")
    print_paragraph(f"Method: {model.method}. Objects: {len(model.objects)}.")
    _print_flow_settings(model.flow)
    print_object_table([model.objects[model.names.index(label)] for label in labels])


def _select_labels(requested_labels: Sequence[str], model_labels: Sequence[str], model_file: str) -> list[str]:
    """Return the requested labels without duplicates, or all of the model's if none is requested."""
    for label in requested_labels:
        if label not in model_labels:
            raise InputError(f"{model_file}: has no label {label!r}; it has {', '.join(model_labels)}")
    return list(dict.fromkeys(requested_labels or model_labels))


def _print_flow_settings(settings: FlowSettings) -> None:
    print_paragraph(f"Flow settings: cells {settings.cells}, noise {settings.noise:g}, max_gap {settings.max_gap:g}.")
    print_line()
