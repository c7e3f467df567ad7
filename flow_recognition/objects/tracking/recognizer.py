"""The object recognizer: detection, tracking and a sequential Bayes posterior for each object in view."""

from dataclasses import dataclass, replace

import numpy as np

from flow_recognition.common.array_types import Float64Array
from flow_recognition.common.box import Box
from flow_recognition.common.probability import Probabilities, compute_entropy, compute_softmax
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.geometry.optics import Optics
from flow_recognition.objects.model.method import LikelihoodModel, ObjectView
from flow_recognition.objects.model.object_model import ObjectModel
from flow_recognition.objects.model.registry import METHODS
from flow_recognition.objects.tracking.detection import Detection, detect_objects
from flow_recognition.objects.tracking.track import MIN_CONFIRMATION_DETECTIONS, ObjectTrack
from flow_recognition.objects.tracking.tracker import ObjectTracker

_MAX_KNOWN_ODDS = 4
"""The prior odds that an object is in a large model. Its objects divide them equally."""
_MIN_OBJECT_COUNT = 20
"""An object of a smaller model gets the odds that it would have in a model of this size: it is no likelier to appear
because the others were not trained. So an unknown object is always the likeliest hypothesis of the prior."""


def compute_prior(object_count: int) -> Probabilities:
    """Return the prior probability of each of a model's objects, followed by that of an unknown object."""
    odds = np.append(np.full(object_count, _MAX_KNOWN_ODDS / max(object_count, _MIN_OBJECT_COUNT)), 1)
    return np.asarray(odds / odds.sum())


class SequentialPosterior:
    """A sequential Bayes estimator of one track's identity, updated view by view (Arbel 2000, equations 1 and 2).

    The hypotheses are the model's objects and an unknown object.

    Attributes:
        posterior: The probability of each object, followed by that of an unknown object.
        observation_count: The number of updates so far.
    """

    def __init__(self, object_count: int) -> None:
        self.posterior = compute_prior(object_count)
        self.observation_count = 0
        self._log_prior = np.log(self.posterior)
        self._log_likelihood_sum = np.zeros(object_count + 1)

    def update(self, log_likelihoods: Float64Array, decay: float = 1, weight: float = 1) -> None:
        """Fuse one observation. With the default ``decay`` and ``weight``, this is equation 2 in log space.

        Args:
            log_likelihoods: For each object, followed by that for an unknown object.
            decay: The weight of the evidence accumulated so far.
            weight: The weight of this observation.
        """
        self._log_likelihood_sum = decay * self._log_likelihood_sum + weight * log_likelihoods
        self.posterior = compute_softmax(self._log_prior + self._log_likelihood_sum)
        self.observation_count += 1


@dataclass(frozen=True)
class Belief:
    """The posterior of one object after one frame. With no object in view, it is the prior.

    Attributes:
        names: The model's objects.
        time: The time of the frame, in seconds.
        probabilities: The probability of each of ``names``. The remainder to 1 is `unknown`.
        label: The most probable object, if there is evidence and its probability exceeds the method's threshold.
        converged: Whether the entropy is below the method's threshold.
        frames: The number of frames in which this object was detected.
        detection: The object's detection in this frame; None while the object is stationary or merged with another.
        track: The track id. Ids count from 1, and are reused only after `ObjectRecognizer.reset`.
        box: The bounding box. A stationary object cannot be detected, so its box stays where it last moved.
        others: In the main object's belief, those of all other tracks, tentative ones included.
    """

    names: list[str]
    time: float
    probabilities: Probabilities
    label: str | None
    converged: bool
    frames: int
    detection: Detection | None
    track: int | None = None
    box: Box | None = None
    others: tuple["Belief", ...] = ()

    @classmethod
    def from_posterior(
        cls, model: ObjectModel, time: float, posterior: Probabilities, frame_count: int, detection: Detection | None
    ) -> "Belief":
        """Return the belief for ``posterior``, whose last entry is the probability of an unknown object."""
        fusion_params = METHODS[model.method].fusion_params
        names = model.names
        probabilities = posterior[:-1]
        best_index = int(probabilities.argmax())
        has_evidence = frame_count > 0
        has_label = has_evidence and probabilities[best_index] > fusion_params.min_label_probability
        label = names[best_index] if has_label else None
        has_converged = has_evidence and fusion_params.has_converged(posterior)
        return cls(names, time, probabilities, label, has_converged, frame_count, detection)

    @property
    def objects(self) -> list["Belief"]:
        """The beliefs of the main object and of the other confirmed tracks."""
        if not self.track:
            return []
        confirmed_others = [belief for belief in self.others if belief.frames >= MIN_CONFIRMATION_DETECTIONS]
        return [self, *confirmed_others]

    @property
    def unknown(self) -> float:
        """The probability that the object is not in the model."""
        return max(1 - float(self.probabilities.sum()), 0.0)

    @property
    def posterior(self) -> Probabilities:
        """The probability of each name, followed by that of an unknown object."""
        return np.append(self.probabilities, self.unknown)

    @property
    def probability(self) -> float:
        """The probability of the label, or without one, of an unknown object."""
        return float(self.probabilities.max()) if self.label else self.unknown

    @property
    def entropy(self) -> float:
        """The entropy of `posterior`, in nats."""
        return float(compute_entropy(self.posterior))


@dataclass
class _TrackIdentity:
    """What the recognizer keeps for one track.

    Attributes:
        estimator: Its posterior.
        last_view: The refined view of its last observation.
        unobserved_s: For how long it has been detected since then.
    """

    estimator: SequentialPosterior
    last_view: ObjectView | None = None
    unobserved_s: float = 0.0


def build_likelihood_model(model: ObjectModel) -> LikelihoodModel:
    """Return the likelihood model of the objects of ``model``, with its search index over their reference views."""
    return METHODS[model.method](model.objects)


class ObjectRecognizer:
    """Recognizes the objects in a sequence of flow fields. A restart of the stream ends all tracks.

    Args:
        model: The objects to recognize.
        likelihood_model: The result of `build_likelihood_model` for ``model``. It has no tracking state, so several
            recognizers can share one. By default it is built here.
    """

    def __init__(self, model: ObjectModel, likelihood_model: LikelihoodModel | None = None) -> None:
        self.model = model
        self._method = METHODS[model.method]
        self._likelihood_model = likelihood_model or build_likelihood_model(model)
        prior = SequentialPosterior(len(model.objects)).posterior
        self._prior_belief = Belief.from_posterior(model, time=0.0, posterior=prior, frame_count=0, detection=None)
        self.reset()

    def reset(self) -> None:
        """Discard all tracks and their evidence."""
        self._tracker = ObjectTracker()
        self._identities: dict[ObjectTrack, _TrackIdentity] = {}

    def update(self, field: FlowField, optics: Optics = Optics()) -> Belief:
        """Process the next flow field.

        Returns:
            The belief about the main object, which is the largest that moves. Its `objects` lists every object's.
        """
        detections = list(detect_objects(field, self._method, optics))
        self._tracker.update(field, detections)
        object_count = len(self.model.objects)
        self._identities = {
            track: self._identities.get(track) or _TrackIdentity(SequentialPosterior(object_count))
            for track in self._tracker.tracks
        }
        beliefs = []
        for track, identity in self._identities.items():
            if track.detection:
                self._observe_track(track, track.detection, field, optics)
            posterior = identity.estimator.posterior
            belief = Belief.from_posterior(self.model, field.time, posterior, track.detection_count, track.detection)
            beliefs.append(replace(belief, track=track.id, box=track.box))
        if not beliefs:
            return replace(self._prior_belief, time=field.time)
        return replace(beliefs[0], others=tuple(beliefs[1:]))

    def _observe_track(self, track: ObjectTrack, detection: Detection, field: FlowField, optics: Optics) -> None:
        """Fuse the evidence of ``detection``, unless it follows the track's last observation too closely."""
        identity = self._identities[track]
        fusion_params = self._method.fusion_params
        identity.unobserved_s += field.interval
        if track.detection_count > 1 and identity.unobserved_s < fusion_params.min_observation_interval_s:
            return
        decay, weight = fusion_params.compute_weights(identity.unobserved_s)
        identity.unobserved_s = 0
        previous_view = identity.last_view if self._method.needs_frames else track.previous_view
        view = self._method.refine_view(detection.view, field, detection.outline, optics, is_isolated=False)
        identity.last_view = view
        if view is None:  # Such as an empty hand, in which the evidence about what it held must fade.
            identity.estimator.update(np.zeros(len(self.model.objects) + 1), decay)
            return
        identity.estimator.update(self._likelihood_model.compute_log_likelihoods(view, previous_view), decay, weight)
