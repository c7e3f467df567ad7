"""The implementation of `record --object`."""

from functools import partial
from pathlib import Path

from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.recording_progress import RecordingProgress, print_recording_summary
from flow_recognition.cli.output.terminal import print_line, print_status
from flow_recognition.cli.runners.object_runner import create_optics
from flow_recognition.cli.runners.object_training import print_training_summary
from flow_recognition.cli.runners.output_paths import check_output, write_model
from flow_recognition.cli.runners.record_source import open_default_source
from flow_recognition.common.label_names import match_label_spellings
from flow_recognition.common.paths import is_directory, is_same_file
from flow_recognition.frames.sources import open_source
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.serialization import KIND, save_object_model
from flow_recognition.objects.recording.model_update import check_object_limit, load_existing_model, update_object_model
from flow_recognition.objects.recording.recorder import record_object
from flow_recognition.settings import OpticsSettings, RecordingSettings, SourceSettings


def run_record_object(
    name: str,
    source_name: str,
    clip_directory: Path,
    model_file: Path | None,
    *,
    overwrite: bool,
    recording_settings: RecordingSettings,
    optics_settings: OpticsSettings,
    source_settings: SourceSettings,
) -> None:
    """Add a clip of the object `name` to `clip_directory`, and its views to `model_file` if one is given."""
    model = _check_model_to_update(model_file, clip_directory, name, source_name, overwrite) if model_file else None
    calibration = open_source(source_name, source_settings).read_calibration() if source_name else None
    optics = create_optics(optics_settings, calibration)
    recording = record_object(
        name,
        source_name or open_default_source(source_settings.topic),
        clip_directory,
        recording_settings,
        model=model,
        source_settings=source_settings,
        on_message=print_status,
        on_status=RecordingProgress().update,
    )
    print_recording_summary(recording)
    if not model_file:
        return
    print_line()
    with ProgressBar() as progress_bar:
        model = update_object_model(
            model_file,
            recording.clip_path.parent,
            optics,
            source_settings=source_settings,
            progress=progress_bar.update_and_log,
            save=partial(write_model, save_object_model, overwrite=overwrite),
        )
    print_training_summary(model, list(match_label_spellings(model.names, [name]).values()), model_file)


def _check_model_to_update(
    model_file: Path, clip_directory: Path, name: str, source_name: str, overwrite: bool
) -> ObjectModel | None:
    """Check before the capture that the object `name` can be added to `model_file`, and return its model, if any."""
    if not is_directory(clip_directory) and is_same_file(model_file.parent, clip_directory):
        return None  # The recorder creates that directory.
    check_output(model_file, [source_name], KIND, overwrite)
    model = load_existing_model(model_file)
    check_object_limit(model, model_file, name)
    return model
