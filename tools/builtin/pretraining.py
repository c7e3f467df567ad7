"""The training loop. A second process fills one slot of a replay buffer while the network trains on the others."""

import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from flow_recognition.events.features.tokens import TOKEN_COUNT, TOKEN_SIZE, build_tokens
from flow_recognition.events.model.classifier import Classifier
from flow_recognition.runtime.process_tuning import configure_process
from flow_recognition.runtime.thread_limits import limit_library_threads
from tools.builtin.corpus import CorpusClip
from tools.builtin.network import TOKEN_QUANTIZATION_STEPS, EncoderTrainer
from tools.builtin.sampling import sample_windows
from tools.builtin.targets import TARGET_TYPE

_SLOT_COUNT = 20
_WINDOWS_PER_SLOT = 32_000
_CLIPS_PER_SLOT = 100
"""More than are needed to fill a slot."""
_RECORD_TYPE = np.dtype([("targets", TARGET_TYPE), ("tokens", np.int8, (TOKEN_COUNT, TOKEN_SIZE))])
_BATCH_SIZE = 1536
_STEPS_PER_ROUND = 72
_FIRST_MINING_ROUND = 3
_OTHER_ASPECT_PROBABILITY = 0.25


def pretrain_classifier(clips: Sequence[CorpusClip], round_count: int, directory: Path, seed: int) -> Classifier:
    """Train the encoder and the built-in model's heads. The replay buffer is a file in ``directory``."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(seed)
    trainer = EncoderTrainer()
    buffer_path = directory / "replay_buffer.npy"
    buffer = np.lib.format.open_memmap(buffer_path, "w+", _RECORD_TYPE, (_SLOT_COUNT, _WINDOWS_PER_SLOT))
    start_time_s = time.monotonic()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as sampler:
        for round_index in range(round_count + 1):
            classifier = trainer.network.export_classifier() if round_index >= _FIRST_MINING_ROUND else None
            round_clips = [clips[index] for index in rng.permutation(len(clips))[:_CLIPS_PER_SLOT]]
            slot_index = round_index % _SLOT_COUNT
            filling = sampler.submit(_fill_slot, buffer_path, slot_index, round_clips, classifier, rng.spawn(1)[0])
            ready_slots = [index for index in range(min(round_index, _SLOT_COUNT)) if index != slot_index]
            if ready_slots:
                progress_values = (round_index - 1 + np.arange(_STEPS_PER_ROUND) / _STEPS_PER_ROUND) / round_count
                losses = _train_round(trainer, buffer, ready_slots, progress_values.tolist(), rng)
                elapsed_s = time.monotonic() - start_time_s
                print(f"round {round_index}: losses {losses.round(3)} after {elapsed_s:.0f} s", flush=True)
            filling.result()
    buffer_path.unlink()
    return trainer.network.export_classifier()


def _train_round(
    trainer: EncoderTrainer,
    buffer: NDArray[np.void],
    ready_slots: list[int],
    progress_values: list[float],
    rng: np.random.Generator,
) -> NDArray[np.float32]:
    """Take one step for every progress value, and return the mean terms of the loss."""
    losses = []
    for progress in progress_values:
        indices = rng.choice(ready_slots, _BATCH_SIZE), rng.integers(_WINDOWS_PER_SLOT, size=_BATCH_SIZE)
        losses.append(trainer.train_step(buffer["tokens"][indices], buffer["targets"][indices], progress))
    return np.mean(losses, axis=0)


def _fill_slot(
    buffer_path: Path,
    slot_index: int,
    clips: Sequence[CorpusClip],
    classifier: Classifier | None,
    rng: np.random.Generator,
) -> None:
    configure_process()
    slot = np.asarray(np.load(buffer_path, mmap_mode="r+"))[slot_index]
    with limit_library_threads():
        for patches, targets in sample_windows(cycle(clips), classifier, rng, _OTHER_ASPECT_PROBABILITY):
            records = slot[: len(targets)]
            tokens = build_tokens(patches)[: len(records)]
            records["tokens"] = np.rint(TOKEN_QUANTIZATION_STEPS * tokens).clip(-127, 127)
            records["targets"] = targets[: len(records)]
            slot = slot[len(records) :]
            if not len(slot):
                return
