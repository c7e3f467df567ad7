"""Render the corpus: every clip's compressed video, its flow and its ground truth."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from flow_recognition.common.paths import is_file
from flow_recognition.common.storage import atomic_output
from flow_recognition.events.alignment.flow_cache import CachedFlowClip, write_flow_cache
from flow_recognition.frames.video.video_writer import write_video
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.settings import FlowSettings, SourceSettings
from tools.corpus.rendering.annotations import Annotation
from tools.corpus.rendering.renderer import render_scene
from tools.corpus.scenarios.distractors import sample_distractor_scene
from tools.corpus.scenarios.gestures import sample_gesture_scene, sample_idle_person_scene
from tools.corpus.scenarios.pedestrians import sample_pedestrian_scene
from tools.corpus.scene import Scene

SceneSampler = Callable[[np.random.Generator], Scene]

_MIXED_SAMPLERS: list[SceneSampler] = [
    *[sample_pedestrian_scene] * 7,
    *[sample_gesture_scene] * 9,
    *[sample_idle_person_scene] * 2,
    *[sample_distractor_scene] * 2,
]
_NEGATIVE_SAMPLERS: list[SceneSampler] = [*[sample_distractor_scene] * 3, sample_idle_person_scene]
_SCENE_SAMPLERS = _MIXED_SAMPLERS * 50 + [sample_gesture_scene] * 1200 + _NEGATIVE_SAMPLERS * 75
"""The sampler of every clip: an even mixture, and then more of the gestures and the negatives, which vary most."""
CLIP_COUNT = len(_SCENE_SAMPLERS)
_CRF_RANGE = 17, 29


@dataclass(frozen=True)
class CorpusClip:
    """A rendered clip's flow, and the ground truth of its activities."""

    flow: CachedFlowClip
    annotations: list[Annotation]


def render_corpus(directory: Path, clip_indices: Sequence[int], seed: int, executor: BatchExecutor) -> list[CorpusClip]:
    """Return the clips with these indices. Those that ``directory`` does not hold yet are rendered into it."""
    return executor.map("Rendering", partial(_get_clip, directory, seed), clip_indices, use_processes=True)


def _get_clip(directory: Path, seed: int, clip_index: int) -> CorpusClip:
    path = directory / f"{seed}_{clip_index}.pickle"
    if not is_file(path):
        sample_scene = _SCENE_SAMPLERS[clip_index]
        clip = _render_clip(sample_scene, np.random.default_rng([seed, clip_index]), path.with_suffix(".mp4"))
        with atomic_output(path) as temporary_path:
            temporary_path.write_bytes(pickle.dumps(clip))
    return pickle.loads(path.read_bytes())


def _render_clip(sample_scene: SceneSampler, rng: np.random.Generator, video_path: Path) -> CorpusClip:
    """Render a scene, and measure the flow of its video, which has the compression artefacts of real footage."""
    scene = sample_scene(rng)
    rendered = render_scene(scene, rng)
    with write_video(video_path, crf=int(rng.integers(*_CRF_RANGE))) as writer:
        for frame_index, image in enumerate(rendered.images):
            writer.write(image, frame_index / scene.frame_rate)
    flow = write_flow_cache(video_path, video_path.with_suffix(".flow"), FlowSettings(), SourceSettings())
    return CorpusClip(flow, rendered.annotations)
