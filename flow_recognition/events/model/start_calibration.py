"""The probability that the event of a young track is really occurring."""

import math
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from flow_recognition.common.probability import compute_logistic
from flow_recognition.events.model.probability_calibration import compute_clipped_logit

_MAX_PROGRESS = 0.6
"""Later frames are rare among the young tracks that the regression is fitted to, so it is not extrapolated."""
_MIN_COMPETING_PROBABILITY = 3e-3


class StartEvidence(NamedTuple):
    """What one frame's posterior says about a track's most probable event.

    Attributes:
        fit_score: The mean probability that single frames have given the event.
        progress: The fraction of the event, or of its first cycle, that has passed.
        competing_probability: The posterior probability of all other events.
    """

    fit_score: float
    progress: float
    competing_probability: float

    def compute_features(self) -> tuple[float, float, float, float]:
        """Return the inputs of the regression, in the order of the fields of `StartCalibration`."""
        log_competing_probability = math.log(max(self.competing_probability, _MIN_COMPETING_PROBABILITY))
        return compute_clipped_logit(self.fit_score), min(self.progress, _MAX_PROGRESS), log_competing_probability, 1.0


@dataclass(frozen=True)
class StartCalibration:
    """A logistic regression from `StartEvidence` to a probability, fitted on the held-out tracks of a model.

    The defaults were fitted on the cross-validation of five hand gestures. They are the prior of every fit, and serve a
    model that has none. The event's own posterior is no input, because it adds nothing once a track is confirmed.
    """

    fit_weight: float = 1.7
    progress_weight: float = 4.2
    competition_weight: float = -0.46
    bias: float = -5.1

    def compute_probability(self, evidence: StartEvidence) -> float:
        """Return the calibrated probability of a start with this evidence."""
        logit = np.dot(astuple(self), evidence.compute_features())
        return float(compute_logistic(np.asarray(logit)))
