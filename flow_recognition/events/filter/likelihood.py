"""The interface between the filter and a measurement density p(z | s) (Black 1999, section 4)."""

from typing import ClassVar, NamedTuple, Protocol

from flow_recognition.common.array_types import Float32Array, IndexArray
from flow_recognition.events.features.motion_context import MotionContext
from flow_recognition.events.filter.particles import Samples
from flow_recognition.events.model.classifier import Predictions
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.frames.frame import Frame


class ClassifiedWindows(NamedTuple):
    """The classifier's output for some windows of the current frame.

    Attributes:
        state: Shape (STATE_DIM, windows): the windows, quantized by `quantize_states`.
        predictions: One row for every window.
    """

    state: Float32Array
    predictions: Predictions


class WindowScores(NamedTuple):
    """How promising the candidate windows are for new samples.

    Attributes:
        odds: Shape (windows, hypotheses): the odds of every (motion model, phase) hypothesis against no event.
        foreground_probabilities: Shape (windows,): the probability that the window is on a target.
        cache: Results that `Likelihood.compute_log_ratio` can reuse in the same frame, if there are any.
        subject_state: Shape (STATE_DIM, windows): the state of every window's subject, if the model is steered.
    """

    odds: Float32Array
    foreground_probabilities: Float32Array
    cache: ClassifiedWindows | None = None
    subject_state: Float32Array | None = None


class Likelihood(Protocol):
    """A measurement model. All the filters of a stream share one instance."""

    sample_range: ClassVar[tuple[int, int]]
    """The minimum and the maximum number of samples of one filter."""
    resampling_exponent: ClassVar[float]
    """The exponent of `Samples.resample_tempered`; 1 is the paper's resampling."""
    includes_motion_map: ClassVar[bool]
    """Whether it depends on where the image moves, so that the motion map would count the same evidence twice."""
    needs_frames: ClassVar[bool]
    """Whether `observe` needs the image as well as the flow."""
    max_targets: ClassVar[int | None]
    """The number of targets that it can track at once; None if it sets no limit."""

    def __init__(self, model: EventModel, seed: int) -> None: ...

    def observe(self, context: MotionContext, frame: Frame | None) -> None:
        """Set the measurement z_t. ``context.field.interval`` is zero on the first frame."""

    def score_candidate_windows(
        self, state: Float32Array, motion_indices: IndexArray, phases: Float32Array
    ) -> WindowScores:
        """Score candidate windows for the birth proposal.

        Args:
            state: Shape (STATE_DIM, windows); only the position, the extent and the facing are read.
            motion_indices: Shape (hypotheses,): the motion model of every hypothesis.
            phases: Shape (hypotheses,): the phase of every hypothesis.
        """

    def compute_log_ratio(
        self, samples: Samples, cache: ClassifiedWindows | None = None
    ) -> tuple[Float32Array, Float32Array]:
        """Evaluate the measurement density at every sample.

        Args:
            samples: The predicted samples.
            cache: `WindowScores.cache` of the current frame.

        Returns:
            log(p(z | s) / p(z | no event)), and the fit: the probability of the sample's event in this frame alone.
        """

    def steer_samples(self, samples: Samples, survivor_count: int) -> None:
        """Move the ``samples`` of the last `compute_log_ratio` toward their subjects in place. The model is steered.

        The first ``survivor_count`` of them are survivors, and the rest are births.
        """
