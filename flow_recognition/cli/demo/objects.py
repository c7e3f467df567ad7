"""The object demo: train on rendered sweeps, and compare the predictions for test clips with their ground truth."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from flow_recognition.cli.demo.manifest import MODEL_FILE, OBJECT_PATTERNS, record_demo_files
from flow_recognition.cli.output.object_output import format_prediction
from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import print_line, print_paragraph, print_table
from flow_recognition.cli.runners.object_runner import recognize_in_source
from flow_recognition.cli.runners.output_paths import OutputPaths, write_model
from flow_recognition.frames.sources import open_source
from flow_recognition.objects.model.serialization import save_object_model
from flow_recognition.objects.tracking.pipeline import Answer
from flow_recognition.objects.tracking.recognizer import ObjectRecognizer
from flow_recognition.objects.training.trainer import train_objects
from flow_recognition.sim.objects.demo_objects import (
    DEMO_OPTICS,
    DEMO_SWEEP_SETTINGS,
    DemoTestClip,
    write_demo_sweeps,
    write_demo_test_clips,
)


def run_object_demo(clip_directory: Path, outputs: OutputPaths) -> None:
    """Train a model in `clip_directory` and test it. The first test clip gets `outputs` and uses the ROS nodes."""
    model_file = clip_directory / MODEL_FILE
    with record_demo_files(clip_directory, OBJECT_PATTERNS), ProgressBar() as progress_bar:
        sweep_directory = write_demo_sweeps(clip_directory, progress_bar.update)
        model = train_objects(sweep_directory, progress=progress_bar.update_and_log)
        progress_bar.update("Rendering test clips", 0, None)
        test_clips = write_demo_test_clips(clip_directory / "shown")
        write_model(save_object_model, model, model_file, overwrite=True)
    print_paragraph(f"Trained on camera sweeps from {DEMO_SWEEP_SETTINGS.views} viewpoints: {', '.join(model.names)}.")
    print_line()

    recognizer = ObjectRecognizer(model)
    first_clip, *other_clips = test_clips
    answers = list(recognize_in_source(recognizer, open_source(first_clip.path), outputs, DEMO_OPTICS))
    for clip in other_clips:
        answers += recognize_in_source(recognizer, open_source(clip.path), OutputPaths(), DEMO_OPTICS)
    if find_spec("rclpy"):
        print_paragraph(
            f"Testing the {first_clip.shape_name} through camera_node, flow_node and recognizer_node, "
            "and the other objects with the same recognizer in this process:"
        )
        answers[0] = _recognize_through_nodes(model_file, first_clip.path)
    else:
        print_paragraph("Testing the objects without the nodes, as ROS is not installed:")
    print_object_comparison(answers, test_clips)


def print_object_comparison(answers: Sequence[Answer], test_clips: Sequence[DemoTestClip]) -> None:
    """Print the prediction for every test clip beside its ground truth."""
    rows = []
    correct_count = 0
    for answer, clip in zip(answers, test_clips, strict=True):
        correct_count += answer.label == clip.label
        true_caption = clip.label or f"{clip.shape_name} (unknown)"
        rows.append((true_caption, clip.description, *format_prediction(answer), str(answer.frames)))
    print_table(("ground truth", "motion", "predicted", ">probability", ">frames"), rows)
    print_line()
    print_paragraph(f"Correct in {correct_count} of {len(test_clips)} test clips.")


def _recognize_through_nodes(model_file: Path, clip: Path) -> Answer:
    from flow_recognition.ros.demo_replay import recognize_through_nodes

    with ProgressBar() as progress_bar:
        progress_bar.update("Running the nodes", 0, None)
        return recognize_through_nodes(model_file, clip, DEMO_OPTICS)
