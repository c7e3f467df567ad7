"""Open-set recognition: models of 1, 3 and 10 objects are shown the test clips of all 20."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.support.harness import (
    DATA_DIRECTORY,
    Record,
    Row,
    create_work_directory,
    find_data_files,
    run_command,
    score_objects,
)
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.frames.sources import open_source
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.serialization import load_object_model
from flow_recognition.objects.tracking.pipeline import decide_answer
from flow_recognition.objects.tracking.recognizer import ObjectRecognizer
from flow_recognition.runtime.thread_limits import limit_library_threads

_DATA_SETS = ("turntable", "real_objects/dim_turntable")
_MODEL_SIZES = (1, 3, 10)
_MAX_SUBSET_COUNT = 6
"""For one model size."""
_SUBSET_SEED = 0


def run_benchmark() -> Iterator[Row]:
    """Yield the scores of every model size, summed over disjoint subsets of the objects."""
    for data_set in _DATA_SETS:
        with create_work_directory() as work_directory:
            model_path = work_directory / "model.npz"
            run_command("train-objects", DATA_DIRECTORY / data_set / "train", "-o", model_path)
            model = load_object_model(model_path)
        yield from evaluate_subsets(Path(data_set).name, model, find_data_files(f"{data_set}/test/*/*.mp4"))


def evaluate_subsets(title: str, model: ObjectModel, clips: Sequence[Path]) -> Iterator[Row]:
    """Yield the scores on `clips` of the subsets of `model`."""
    subset_models = _create_subset_models(model)
    with limit_library_threads():
        recognizers = [ObjectRecognizer(subset_model) for subset_model in subset_models]
        labels_by_clip = {clip: _recognize_clip(clip, recognizers) for clip in clips}

    for size in _MODEL_SIZES:
        model_indices = [index for index, subset_model in enumerate(subset_models) if len(subset_model.objects) == size]
        known_predictions: list[Record] = []
        other_predictions: list[Record] = []
        for index in model_indices:
            for clip, labels in labels_by_clip.items():
                # The scorer takes the true label from a path's directory, and needs a distinct path for every answer.
                name = clip.parent.name
                if name in subset_models[index].names:
                    known_predictions.append({"source": f"{name}/{index}_{clip.name}", "label": labels[index]})
                else:
                    other_predictions.append({"source": f"unknown_{name}/{index}_{clip.name}", "label": labels[index]})
        prefix = f"{title}, {len(model_indices)} models of size {size}"
        yield f"{prefix}: clips of other objects rejected", "95%", _score_predictions(other_predictions)
        yield f"{prefix}: known clips named", "93%, 1% misnamed", _score_predictions(known_predictions)


def _create_subset_models(model: ObjectModel) -> list[ObjectModel]:
    """Return models of every size in `_MODEL_SIZES`. Those of one size have no object in common."""
    rng = np.random.default_rng(_SUBSET_SEED)
    subset_models = []
    for size in _MODEL_SIZES:
        shuffled_names = rng.permutation(model.names).tolist()
        subset_count = min(len(shuffled_names) // size, _MAX_SUBSET_COUNT)
        for start in range(0, subset_count * size, size):
            subset_models.append(model.without(shuffled_names[:start] + shuffled_names[start + size :]))
    return subset_models


def _recognize_clip(clip: Path, recognizers: Sequence[ObjectRecognizer]) -> list[str | None]:
    """Return the label that ``recognize`` gives `clip` with every recognizer. The flow is computed once."""
    estimator = FlowEstimator(recognizers[0].model.flow)
    fields = [estimator.update(frame) for frame in open_source(clip)]
    labels = []
    for recognizer in recognizers:
        recognizer.reset()
        labels.append(decide_answer(map(recognizer.update, fields)).label)
    return labels


def _score_predictions(predictions: list[Record]) -> str:
    return score_objects([Path(prediction["source"]) for prediction in predictions], predictions)
