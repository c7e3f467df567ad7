"""The implementation of `train-events`, and the steps that `record --train` shares with it."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir

from flow_recognition.cli.output.metric_tables import print_cross_validation, print_false_alarm_rates
from flow_recognition.cli.output.model_tables import print_motion_table
from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import print_line, print_warning
from flow_recognition.cli.runners.output_paths import check_output, lock_existing_model, write_model
from flow_recognition.common.paths import is_directory
from flow_recognition.common.storage import report_write_errors
from flow_recognition.events.annotations.labels import Example, read_labels
from flow_recognition.events.evaluation.negative_clips import find_negative_clips
from flow_recognition.events.model.serialization import KIND, save_model
from flow_recognition.events.training.trainer import TrainingResult, train
from flow_recognition.settings import FlowSettings, SourceSettings, TrainingSettings, WorkSettings


def run_train_events(
    labels_path: Path,
    output_file: Path,
    *,
    negative_paths: Sequence[str],
    overwrite: bool,
    training_settings: TrainingSettings,
    flow_settings: FlowSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
) -> None:
    """Train an event model, write it to `output_file`, and print its summary."""
    examples = read_labels(labels_path)
    inputs = {example.file for example in examples}
    negative_clips = find_negative_clips(negative_paths, inputs, source_settings)
    inputs.update(negative_clips)
    if not is_directory(labels_path):
        inputs.add(labels_path)
    check_output(output_file, inputs, KIND, overwrite)
    result = train_with_progress(
        examples, training_settings, flow_settings, source_settings, execution_settings, negative_clips
    )
    with lock_existing_model(output_file):
        write_model(save_model, result.model, output_file, overwrite)
    print_training_summary(result, output_file)


def train_with_progress(
    examples: list[Example],
    training_settings: TrainingSettings,
    flow_settings: FlowSettings,
    source_settings: SourceSettings,
    execution_settings: WorkSettings,
    negative_clips: Sequence[Path] = (),
) -> TrainingResult:
    """Train an event model with a progress bar."""
    with ProgressBar() as progress_bar, report_write_errors(gettempdir()):  # The flow of the clips is cached there.
        return train(
            examples,
            training_settings,
            flow_settings,
            source_settings,
            progress_bar.update_and_log,
            execution_settings,
            negative_clips,
        )


def print_training_summary(result: TrainingResult, output_file: Path) -> None:
    """Print the trained motions, the cross-validation scores, the false alarms, the warnings, and the model's path."""
    print_motion_table(result.model.motions)
    print_line()
    print_cross_validation(result.model, result.scores)
    print_false_alarm_rates(result.false_alarm_rates)
    for warning in result.notes:
        print_warning(warning)
    print_line()
    print_line(f"Wrote {output_file}")
