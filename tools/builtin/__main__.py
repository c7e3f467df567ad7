"""``python -m tools.builtin [DIRECTORY]``: render the corpus, and replace the shipped event weights and negatives.

The corpus takes 7 GB. It is kept in DIRECTORY, if given, and a later run reuses it.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from flow_recognition.cli.output.progress import ProgressBar
from flow_recognition.events.evaluation.rendered_negatives import NEGATIVE_VIDEO_PATH
from flow_recognition.events.model.classifier import Classifier
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.serialization import BUILTIN_FILE, save_model
from flow_recognition.events.tracking.holds import DEFAULT_MAX_HOLD_S
from flow_recognition.events.training.negative_bank import BANK_FILE, save_negative_bank
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.settings import FlowSettings
from tools.builtin.calibration import add_wave_logit_offset, calibrate_model
from tools.builtin.corpus import CLIP_COUNT, CorpusClip, render_corpus
from tools.builtin.labels import ASPECT
from tools.builtin.motions import SCALE_RANGE, fit_motion_models
from tools.builtin.negative_video import write_negative_video
from tools.builtin.pretraining import pretrain_classifier
from tools.builtin.statistics import add_distractors, measure_corpus

_SEED = 0
_CALIBRATION_SEED = 7
_ROUND_COUNT = 140
_CALIBRATION_CLIP_COUNT = 120
_BANK_CLIP_STRIDE = 3
_SUCCESSION_PROBABILITY = 0.02


def main(directory: Path) -> None:
    """Write the built-in model with its encoder, the bank of negatives and the video of negatives."""
    directory.mkdir(parents=True, exist_ok=True)
    with ProgressBar() as progress_bar:
        executor = BatchExecutor(progress_bar.update_and_log)
        clips = render_corpus(directory, range(CLIP_COUNT), _SEED, executor)
        calibration_clips = render_corpus(directory, range(_CALIBRATION_CLIP_COUNT), _CALIBRATION_SEED, executor)
    classifier = pretrain_classifier(clips, _ROUND_COUNT, directory, _SEED)
    write_shipped_weights(classifier, clips, calibration_clips)
    write_negative_video(NEGATIVE_VIDEO_PATH, _SEED)


def write_shipped_weights(classifier: Classifier, clips: list[CorpusClip], calibration_clips: list[CorpusClip]) -> None:
    """Write the bank of the pretrained ``classifier``, and the calibrated model."""
    rng = np.random.default_rng(_SEED)
    classifier, bank = measure_corpus(clips[::_BANK_CLIP_STRIDE], classifier, rng)
    bank = add_distractors(bank, clips, classifier.encoder, rng)
    model = EventModel(
        motions=fit_motion_models(clips),
        aspect=ASPECT,
        succession=_SUCCESSION_PROBABILITY,
        flow=FlowSettings(),
        classifier=add_wave_logit_offset(classifier),
        max_hold_s=DEFAULT_MAX_HOLD_S,
        scale_range=SCALE_RANGE,
    )
    model = replace(model, calibration=calibrate_model(model, calibration_clips, BatchExecutor()))
    save_model(model, BUILTIN_FILE)
    save_negative_bank(bank, BANK_FILE)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else temporary_directory))
