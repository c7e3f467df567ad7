"""One full Condensation step with the brightness likelihood and 35,000 samples, against the same step in NumPy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import median

import numpy as np

from benchmarks import reference
from benchmarks.support.harness import Row, create_work_directory
from benchmarks.support.timing import format_comparison, measure_wall_time
from flow_recognition.events.annotations.labels import read_labels
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.condensation import Condensation
from flow_recognition.events.filter.search_region import SearchRegion
from flow_recognition.events.likelihoods.brightness import BrightnessLikelihood
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.training.trainer import train
from flow_recognition.flow.estimator import FlowEstimator
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import TrackerSettings, TrainingSettings
from flow_recognition.sim.people.demo_clips import write_demo_clips
from flow_recognition.sim.people.demo_scene import DemoScene

_IMAGE_SIZE_PX = (320, 180)
_BASELINE_STEP_STRIDE = 6
"""The NumPy baseline is too slow to run on every step."""
_MAX_TRACKING_NULL_PROBABILITY = 0.5


@dataclass
class _StepTimes:
    """Seconds per step, for the compiled filter and for the NumPy baseline without and with the lattice."""

    compiled_s: list[float] = field(default_factory=list)
    numpy_s: list[float] = field(default_factory=list)
    numpy_lattice_s: list[float] = field(default_factory=list)


def run_benchmark() -> Iterator[Row]:
    """Yield the speed-up over both baselines, while tracking and while searching."""
    model = _train_walking_model()
    for mode, has_position_prior, target in (("tracking", True, "40x"), ("searching", False, "")):
        times = _measure_step_times(model, has_position_prior)
        title = f"Condensation step, {mode}, against NumPy"
        yield title, target, _compare_medians(times.compiled_s, times.numpy_s)
        yield f"{title} with the same lattice", "", _compare_medians(times.compiled_s, times.numpy_lattice_s)


def _train_walking_model() -> EventModel:
    with create_work_directory() as work_directory:
        clips = write_demo_clips(work_directory, labels=["walking"], person_count=1, size=_IMAGE_SIZE_PX)
        return train(read_labels(clips.labels_file), TrainingSettings(likelihood="brightness")).model


def _measure_step_times(model: EventModel, has_position_prior: bool) -> _StepTimes:
    """Time all implementations on the same frames and samples of a rendered walker, excluding the image pyramid.

    With a position prior, as in the paper's experiment, the samples concentrate on the walker. Without it, nearly all
    samples are drawn from the birth proposal in every frame, so they stay spread over the motion map.
    """
    clip = DemoScene(["walking"], size=_IMAGE_SIZE_PX, pause=0.1)
    settings = TrackerSettings() if has_position_prior else TrackerSettings(birth_share=0.9, places=2048)
    estimator = FlowEstimator(model.flow)
    likelihood = BrightnessLikelihood(model, 0)
    _, max_sample_count = likelihood.sample_range
    particle_filter = Condensation(model, likelihood, settings)
    rng = np.random.default_rng(0)
    times = _StepTimes()
    with limit_library_threads():
        frames = iter(clip)
        first_frame = next(frames)
        context = MotionContext(estimator.update(first_frame))
        likelihood.observe(context, first_frame)
        for frame in frames:
            prior_box = clip.compute_box(frame.time) if has_position_prior else None
            context.update(estimator.update(frame), prior_box)
            likelihood.observe(context, frame)
            samples = particle_filter.samples
            is_tracking = particle_filter.null_probability < _MAX_TRACKING_NULL_PROBABILITY
            step_time_s = measure_wall_time(partial(particle_filter.step, SearchRegion(context)))
            if len(samples) < max_sample_count or (has_position_prior and not is_tracking):
                continue
            if len(times.compiled_s) % _BASELINE_STEP_STRIDE == 0:
                run_baseline = partial(
                    reference.run_condensation_step, samples, model, likelihood.window, likelihood.pixel_samples, rng
                )
                for use_lattice, baseline_times_s in ((False, times.numpy_s), (True, times.numpy_lattice_s)):
                    baseline_times_s.append(measure_wall_time(partial(run_baseline, use_lattice)))
            times.compiled_s.append(step_time_s)
    return times


def _compare_medians(times_s: list[float], baseline_times_s: list[float]) -> str:
    median_s = median(times_s)
    baseline_median_s = median(baseline_times_s)
    return format_comparison(baseline_median_s / median_s, median_s, baseline_median_s)
