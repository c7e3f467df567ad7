"""The implementation of `record`."""

from pathlib import Path

from flow_recognition.cli.output.terminal import print_line, print_status, print_table, print_warning
from flow_recognition.cli.runners.output_paths import check_output, write_model
from flow_recognition.cli.runners.record_source import open_default_source
from flow_recognition.common.paths import is_directory, is_same_file
from flow_recognition.common.storage import lock_file
from flow_recognition.events.annotations.labels import read_labels
from flow_recognition.events.model.serialization import KIND, save_model
from flow_recognition.events.recording.model_checks import check_labels_kept, check_not_builtin, load_existing_model
from flow_recognition.events.recording.recorder import Recording, record
from flow_recognition.settings import FlowSettings, RecordingSettings, SourceSettings, TrainingSettings, WorkSettings


def run_record(
    label: str,
    source_name: str,
    clip_directory: Path,
    model_file: Path | None,
    *,
    overwrite: bool,
    recording_settings: RecordingSettings,
    source_settings: SourceSettings,
    training_settings: TrainingSettings,
) -> None:
    """Add clips of `label` to `clip_directory`, and retrain `model_file` if one is given."""
    flow_settings = FlowSettings()
    if model_file:
        flow_settings = _check_model_to_replace(model_file, clip_directory, label, source_name, overwrite)
    source = source_name or open_default_source(source_settings.topic)
    recording = record(label, source, clip_directory, recording_settings, flow_settings, source_settings, print_status)
    _print_recording(recording, recording_settings.repetitions)
    if model_file:
        print_line()
        _retrain_model(model_file, clip_directory, label, training_settings, source_settings, overwrite)


def _print_recording(recording: Recording, expected_count: int) -> None:
    """Print the new clips, and a warning if the number of one-shot repetitions is not `expected_count`."""
    clips = recording.takes
    rows = []
    for clip, span in zip(clips, recording.spans, strict=True):
        kind = "cyclic" if clip.cyclic else "one-shot"
        rows.append((clip.file.name, f"{max(span.start, 0):.1f}", f"{span.end:.1f}", kind))
    print_table(("clip", ">start", ">end", "kind"), rows)
    print_line(f"Added to {clips[0].file.parent}")
    if len(clips) != expected_count and not clips[0].cyclic:
        print_warning(
            f"detected {len(clips)} repetitions, but --repetitions is {expected_count}; "
            "review the clips and delete any that is incorrect"
        )


def _retrain_model(
    model_file: Path,
    clip_directory: Path,
    label: str,
    training_settings: TrainingSettings,
    source_settings: SourceSettings,
    overwrite: bool,
) -> None:
    """Replace the model with one that is trained on all of `clip_directory`.

    The lock is held from listing the clips to saving. Otherwise a slower, concurrent run that started with fewer
    clips would replace this one's model.
    """
    # Imported here, so that capture starts without waiting for the training code.
    from flow_recognition.cli.runners.event_training import print_training_summary, train_with_progress

    with lock_file(model_file):
        examples = read_labels(clip_directory)
        check_output(model_file, {example.file for example in examples}, KIND, overwrite)
        flow_settings = _check_model_to_replace(model_file, clip_directory, label, "", overwrite)
        result = train_with_progress(examples, training_settings, flow_settings, source_settings, WorkSettings())
        write_model(save_model, result.model, model_file, overwrite)
    print_training_summary(result, model_file)


def _check_model_to_replace(
    model_file: Path, clip_directory: Path, label: str, source_name: str, overwrite: bool
) -> FlowSettings:
    """Check that `model_file` may be replaced, and return its flow settings, which a running flow_node has too.

    Raises:
        InputError: The file may not be replaced, or the model has a label without clips in `clip_directory`.
    """
    check_not_builtin(model_file)
    if not is_directory(clip_directory) and is_same_file(model_file.parent, clip_directory):
        return FlowSettings()  # The recorder creates that directory.
    check_output(model_file, [source_name], KIND, overwrite)
    old_model = load_existing_model(model_file)
    if old_model is None:
        return FlowSettings()
    check_labels_kept(old_model, model_file, clip_directory, [label], "pass another file to --train")
    return old_model.flow
