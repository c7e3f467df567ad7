"""Look up the measurement model that an event model was trained for."""

from flow_recognition.events.filter.likelihood import Likelihood
from flow_recognition.events.likelihoods.brightness import BrightnessLikelihood
from flow_recognition.events.likelihoods.flow import FlowLikelihood
from flow_recognition.events.likelihoods.projected_brightness import ProjectedBrightnessLikelihood
from flow_recognition.events.model.event_model import EventModel

_LIKELIHOOD_TYPES: dict[str, type[Likelihood]] = {"flow": FlowLikelihood, "brightness": BrightnessLikelihood}


def get_likelihood_type(model: EventModel) -> type[Likelihood]:
    """Return the likelihood class of ``model``. Its class attributes give its capabilities."""
    if model.brightness.residual_model:
        return ProjectedBrightnessLikelihood
    return _LIKELIHOOD_TYPES[model.likelihood]
