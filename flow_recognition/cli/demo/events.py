"""The event demo: train on rendered clips, and compare the detections in a test clip with its ground truth."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from flow_recognition.cli.demo.manifest import EVENT_PATTERNS, MODEL_FILE, record_demo_files
from flow_recognition.cli.output.model_tables import print_motion_table
from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.cli.output.terminal import print_line, print_paragraph, print_table
from flow_recognition.cli.runners.event_runner import detect_in_source
from flow_recognition.cli.runners.output_paths import OutputPaths, write_model
from flow_recognition.events.annotations.labels import Example, read_labels
from flow_recognition.events.evaluation.matching import match_events
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.serialization import save_model
from flow_recognition.events.tracking.results import Event
from flow_recognition.events.training.trainer import train
from flow_recognition.frames.sources import open_source
from flow_recognition.sim.people.demo_clips import DemoClips, write_demo_clips
from flow_recognition.sim.people.demo_scene import GroundTruthEvent


def run_event_demo(clip_directory: Path, outputs: OutputPaths) -> None:
    """Train a model in `clip_directory` and test it, through the ROS nodes if ROS is installed."""
    clips, model = train_demo_event_model(clip_directory)
    print_line()
    print_paragraph("Trained on clips and labels, without times or boxes:")
    print_motion_table(model.motions)
    print_line()

    events = list(detect_in_source(model, open_source(clips.test_clip), outputs))
    if find_spec("rclpy"):
        print_paragraph("Testing on another person, through camera_node, flow_node and tracker_node:")
        events = _detect_through_nodes(clip_directory / MODEL_FILE, clips.test_clip)
    else:
        print_paragraph("Testing on another person, without the nodes, as ROS is not installed:")
    print_event_comparison(events, clips.actions)


def train_demo_event_model(clip_directory: Path) -> tuple[DemoClips, EventModel]:
    """Render the clips, train a model on them, and write both to `clip_directory`."""
    with record_demo_files(clip_directory, EVENT_PATTERNS), ProgressBar() as progress_bar:
        progress_bar.update("Rendering clips", 0, None)
        clips = write_demo_clips(clip_directory)
        model = train(read_labels(clips.labels_file), progress=progress_bar.update_and_log).model
        write_model(save_model, model, clip_directory / MODEL_FILE, overwrite=True)
    return clips, model


def print_event_comparison(events: Sequence[Event], ground_truth: Sequence[GroundTruthEvent]) -> None:
    """Print the detected `events` beside `ground_truth`, in time order.

    They are matched as in `evaluate`: one detection to a one-shot event, and any number of cycles to a cyclic one.
    """
    annotations = [
        Example(Path(), true_event.label, true_event.start, true_event.end, cyclic=bool(true_event.period))
        for true_event in ground_truth
    ]
    events_by_true_index: dict[int | None, list[Event]] = defaultdict(list)
    for event, true_index in zip(events, match_events(annotations, events), strict=True):
        events_by_true_index[true_index].append(event)
    false_positives = events_by_true_index.pop(None, [])

    timed_rows: list[tuple[float, tuple[str, ...]]] = []
    for true_index, true_event in enumerate(ground_truth):
        matched_events = events_by_true_index.get(true_index, [])
        first_cells = _format_detection(matched_events[0]) if matched_events else ("(missed)", "", "")
        timed_rows.append((true_event.start, (true_event.label, _format_interval(true_event), *first_cells)))
        for event in matched_events[1:]:
            timed_rows.append((true_event.start, ("", "", *_format_detection(event))))
    for event in false_positives:
        timed_rows.append((event.start, ("(false positive)", "", *_format_detection(event))))
    timed_rows.sort(key=lambda timed_row: timed_row[0])

    print_table(("ground truth", ">seconds", "detected", ">seconds", ">probability"), [row for _, row in timed_rows])
    print_line()
    print_paragraph(
        f"Detected {len(events_by_true_index)} of {len(ground_truth)} events. False positives: {len(false_positives)}."
    )


def _format_detection(event: Event) -> tuple[str, str, str]:
    return event.label, _format_interval(event), f"{event.probability:.2f}"


def _format_interval(event: Event | GroundTruthEvent) -> str:
    return f"{event.start:.1f} - {event.end:4.1f}"


def _detect_through_nodes(model_file: Path, clip: Path) -> list[Event]:
    from flow_recognition.ros.demo_replay import detect_through_nodes

    events: list[Event] = []
    with ProgressBar() as progress_bar:
        progress_bar.update("Running the nodes", 0, None)
        detect_through_nodes(model_file, clip, events.append)
    return events
