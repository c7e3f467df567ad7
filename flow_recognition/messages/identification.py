"""The outcome of the trainer's ``~/identify`` as a `vision_msgs/Classification`."""

from flow_recognition.messages.detections import NULL_LABEL
from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.teaching.session.status import IdentificationResult


def make_result_message(factory: MessageFactory, header: Message, result: IdentificationResult | None) -> Message:
    """Return a `Classification` whose only hypothesis is the decision. While `result` is None, it has none."""
    hypotheses = []
    if result is not None:
        label = result.label or NULL_LABEL
        hypotheses.append(factory("vision_msgs/msg/ObjectHypothesis", class_id=label, score=result.probability))
    return factory("vision_msgs/msg/Classification", header=header, results=hypotheses)
