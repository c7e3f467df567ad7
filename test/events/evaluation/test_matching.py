"""Matching of detections to ground truth, compared with the reference scorer of the recordings."""

import csv
import io
import json
import runpy
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_recognition import Answer, Box, Event, Example, Score, read_labels
from flow_recognition.common.error_cases import ErrorCase, ErrorKind
from flow_recognition.events.evaluation.matching import evaluate_detections, list_error_cases
from flow_recognition.objects.training.evaluate import evaluate_answers

SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)
CLIP_NAMES = ["a.mp4", "b.mp4"]
UNKNOWN_OBJECT = "unknown_1"
UNREADABLE_CLIP = ""

FILES = st.sampled_from(CLIP_NAMES)
LABELS = st.sampled_from(["wave", "walk"])
# The values lie on coarse grids, so that many cases fall exactly on a threshold.
SPANS = st.tuples(st.integers(0, 20), st.integers(1, 20)).map(lambda pair: (pair[0] / 10, sum(pair) / 10))
COORDINATES = st.sampled_from([0, 10, 20])
SIZES = st.sampled_from([20, 40])
BOXES = st.builds(Box, COORDINATES, COORDINATES, SIZES, SIZES)
ROWS = st.tuples(FILES, LABELS, st.none() | SPANS, st.none() | BOXES, st.sampled_from(["", "true", "false"]))
EVENTS = st.builds(lambda label, span, box: Event(label, *span, box, 0.9, 1), LABELS, SPANS, BOXES)
TRUE_OBJECTS = st.sampled_from(["mug", "pot", UNKNOWN_OBJECT])
PREDICTED_OBJECTS = st.sampled_from(["mug", "pot", None, UNREADABLE_CLIP])


class ReferenceScorer:
    """Runs the scoring script that comes with the recordings, on results for the clips in ``directory``."""

    def __init__(self, script, directory):
        self._functions = runpy.run_path(str(script))
        self.directory = directory
        for name in CLIP_NAMES:
            (directory / name).touch()

    def score_records(self, kind, records, **arguments):
        """Return the line that the script prints."""
        results = self.directory / "results"
        results.write_text("".join(json.dumps(record) + "\n" for record in records))
        with redirect_stdout(io.StringIO()) as output:
            self._functions[f"score_{kind}"](SimpleNamespace(results=results, **arguments))
        return output.getvalue().strip()


@pytest.fixture(scope="module")
def scorer(data, tmp_path_factory):
    return ReferenceScorer(data.parent / "score.py", tmp_path_factory.mktemp("scored").resolve())


def write_labels(path, rows):
    """Write a labels file. All the rows of a label that state ``cyclic`` get the value of the first."""
    cyclic_by_label = {}
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "label", "start", "end", "x", "y", "width", "height", "cyclic"])
        for name, label, span, box, cyclic in rows:
            span_cells = span or ["", ""]
            box_cells = [box.x, box.y, box.width, box.height] if box else [""] * 4
            cyclic_cell = cyclic and cyclic_by_label.setdefault(label, cyclic)
            writer.writerow([name, label, *span_cells, *box_cells, cyclic_cell])


def build_record(file, event):
    box = {"x": event.box.x, "y": event.box.y, "width": event.box.width, "height": event.box.height}
    return {"source": file, "label": event.label, "start": event.start, "end": event.end, **box}


@SEEDED
@given(rows=st.lists(ROWS, min_size=1, max_size=6), detections=st.lists(st.tuples(FILES, EVENTS), max_size=12))
def test_event_scores_match_reference_scorer(scorer, rows, detections):
    labels_path = scorer.directory / "labels.csv"
    write_labels(labels_path, rows)
    annotations = read_labels(labels_path)
    clips = []
    for name in CLIP_NAMES:
        clip_annotations = [annotation for annotation in annotations if annotation.file.name == name]
        clip_events = [event for file, event in detections if file == name]
        clips.append((clip_annotations, clip_events))
    evaluation = evaluate_detections(clips)

    records = [build_record(file, event) for file, event in detections]
    expected = scorer.score_records("events", records, labels=labels_path, only=None)
    total = evaluation.overall
    assert f"found {total.found} of {total.takes}, {total.false_alarms} false alarms, F1 {total.f1:.3f}" == expected
    assert len(evaluation.predictions) == len(detections)
    for label, score in evaluation.scores.items():
        predicted_count = sum(count for (_, predicted), count in evaluation.confusion.items() if predicted == label)
        assert predicted_count == score.found + score.false_alarms
        assert evaluation.confusion[label, None] == score.takes - score.found


@SEEDED
@given(st.lists(st.tuples(TRUE_OBJECTS, PREDICTED_OBJECTS), min_size=1))
def test_object_scores_match_reference_scorer(scorer, outcomes):
    clips = []
    records = []
    truths_and_answers = []
    for index, (true_label, predicted_label) in enumerate(outcomes):
        clip = Path(true_label, f"{index}.mp4")
        clips.append(clip)
        answer = None
        if predicted_label != UNREADABLE_CLIP:
            answer = Answer(predicted_label, 0.8, 3)
            records.append({"source": str(clip), "label": predicted_label})
        truths_and_answers.append((None if true_label == UNKNOWN_OBJECT else true_label, answer))
    score = evaluate_answers(truths_and_answers)
    line = f"right {score.right} of {score.clips}, {score.misnamed} given a wrong name, accuracy {score.accuracy:.3f}"
    assert line == scorer.score_records("objects", records, clips=clips)


@pytest.fixture
def evaluation():
    """Two true positives, one wrong label, and one false alarm where nothing is annotated."""
    truths = [("nod", 0), ("nod", 2), ("wave", 4)]
    detections = [("nod", 0, 1.0), ("wave", 2, 0.9), ("wave", 4, 0.6), ("wave", 7, 0.64)]
    annotations = [Example(Path("a"), label, start, start + 1) for label, start in truths]
    box = Box(0, 0, 1, 1)
    events = [Event(label, start, start + 1, box, probability, 1) for label, start, probability in detections]
    return evaluate_detections([(annotations, events)])


def test_scores_count_detections_by_label(evaluation):
    assert evaluation.scores == {"nod": Score(2, 1, 0), "wave": Score(1, 1, 2)}
    assert (evaluation.overall.precision, evaluation.overall.recall) == (1 / 2, 2 / 3)


def test_confusion_matrix_separates_wrong_labels_from_false_alarms(evaluation):
    cells = [("nod", "nod"), ("nod", None), ("nod", "wave"), ("wave", "wave"), (None, "wave")]
    assert evaluation.confusion == dict.fromkeys(cells, 1)


def test_reliability_bins_compare_probability_with_accuracy(evaluation):
    assert evaluation.reliability == [(0.6, 0.7, 2, 1, pytest.approx(0.62)), (0.9, 1.0, 2, 1, pytest.approx(0.95))]
    assert (evaluation.high_confidence_score.precision, evaluation.high_confidence_score.recall) == (1 / 2, 1 / 2)


def test_error_cases_give_clip_and_times_of_miss_and_false_alarm():
    clip = Path("a.mp4")
    box = Box(50, 50, 20, 40)
    annotations = [Example(clip, "wave", start=0, end=1), Example(clip, "wave", start=4, end=5)]
    events = [Event("wave", 0, 1, box, 0.9, 1), Event("stop", 4, 5, box, 0.6, 1)]
    assert list_error_cases(clip, annotations, events) == [
        ErrorCase(ErrorKind.MISS, clip, "wave", 4, 5),
        ErrorCase(ErrorKind.FALSE_ALARM, clip, "stop", 4, 5, 0.6),
    ]
