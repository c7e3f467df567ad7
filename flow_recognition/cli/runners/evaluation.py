"""The implementation of `evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path

import typer

from flow_recognition.cli.output.metric_tables import print_evaluation, serialize_evaluation
from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import escape_text, print_error, print_warning
from flow_recognition.cli.runners.object_runner import create_optics
from flow_recognition.cli.runners.output_paths import check_output
from flow_recognition.common.archive import ArchiveKindError
from flow_recognition.common.metrics import Evaluation
from flow_recognition.common.paths import is_directory
from flow_recognition.common.provenance import PLOT_KIND
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.labels import read_labels
from flow_recognition.events.evaluation.evaluate import evaluate
from flow_recognition.events.evaluation.negative_clips import find_negative_clips
from flow_recognition.events.model.serialization import load_model, resolve_model_path
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.training.evaluate import evaluate_objects
from flow_recognition.settings import OpticsSettings, SourceSettings, TrackerSettings, WorkSettings


def run_evaluate(
    model_file: str,
    labels_path: Path,
    *,
    label_filters: Sequence[str],
    negative_paths: Sequence[str],
    as_json: bool,
    plot: Path | None,
    overwrite: bool,
    source_settings: SourceSettings,
    tracker_settings: TrackerSettings,
    optics_settings: OpticsSettings,
    execution_settings: WorkSettings,
) -> None:
    """Print the metrics of an event or object model. `label_filters` are the comma-separated values of `--only`.

    Raises:
        typer.Exit: With code 1, after the report, if a clip could not be read.
    """
    if plot:
        negative_clips = find_negative_clips(negative_paths, (), source_settings)
        inputs = [resolve_model_path(model_file), *_list_labelled_inputs(labels_path), *negative_clips]
        check_output(plot, inputs, PLOT_KIND, overwrite)
    labels = []
    for label_filter in label_filters:
        labels += [label.strip() for label in label_filter.split(",")]

    evaluation: Evaluation
    with ProgressBar() as progress_bar:
        batch_arguments = (source_settings, progress_bar.update, execution_settings)
        try:
            model = load_model(model_file)
            evaluation = evaluate(model, labels_path, labels, tracker_settings, *batch_arguments, negative_paths)
        except ArchiveKindError:
            object_model = load_object_model(model_file)
            if negative_paths:
                raise InputError(
                    f"{model_file}: is an object model, and --negatives requires an event model; "
                    'put clips without a known object in a subdirectory of LABELS named "unknown"'
                ) from None
            optics = create_optics(optics_settings)
            evaluation = evaluate_objects(object_model, labels_path, labels, optics, *batch_arguments)

    if as_json:
        print(json.dumps(serialize_evaluation(evaluation)))
    else:
        print_evaluation(evaluation)
    if plot:
        from flow_recognition.views.evaluation_plot import plot_evaluation
        from flow_recognition.views.figures import save_figure

        title = escape_text(f"{Path(model_file).name} on {labels_path}")
        save_figure(plot_evaluation(evaluation, title), plot)
    for warning in evaluation.notes:
        print_warning(warning)
    for read_error in evaluation.read_errors:
        print_error(read_error)
    if evaluation.read_errors:
        raise typer.Exit(1)


def _list_labelled_inputs(labels_path: Path) -> list[Path]:
    """Return the clips of a labels directory, or a labels file with the clips that it lists."""
    if is_directory(labels_path):
        return list(labels_path.glob("*/*"))
    return [labels_path, *(example.file for example in read_labels(labels_path))]
