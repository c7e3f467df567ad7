"""The flow and the facing that a target's samples predict."""

import numpy as np

from flow_recognition.common.array_types import Float32Array, Float64Array
from flow_recognition.events.filter.particles import AMPLITUDE, EXTENT, FACING, PHASE, VX
from flow_recognition.events.model.event_model import EventModel
from flow_recognition.events.model.motion_model import MotionModel, mirror_flow


def is_mirrored(model: EventModel, motion: MotionModel, state: Float64Array) -> bool:
    """Return whether ``state``, of shape (STATE_DIM,), is the mirror image of ``motion``."""
    return bool(state[VX if _has_measured_velocity(model, motion) else FACING] < 0)


def compute_expected_flow(
    model: EventModel, motion: MotionModel, state: Float32Array, weights: Float64Array
) -> Float32Array:
    """Return the weighted sum of the samples' flows, with shape (2, side, side), in source pixels per second.

    Args:
        model: The event model.
        motion: The motion model of all the samples.
        state: Shape (STATE_DIM, samples).
        weights: Shape (samples,).
    """
    translation_flow = motion.translation_flow
    if _has_measured_velocity(model, motion):
        # The flows show a side view, so they fade for a subject that approaches the camera.
        signed_gains = weights * state[VX] / motion.velocity[0]
        translation_flow[1] = 0  # The vertical mean comes from the moving cameras of the training data.
    else:
        signed_gains = weights * state[AMPLITUDE] * state[EXTENT] * state[FACING]
    coefficients = motion.interpolate_coefficients(state[PHASE])

    def sum_flows(gains: Float64Array) -> Float32Array:
        summed_coefficients = np.asarray(gains @ coefficients, np.float32)
        return np.asarray(motion.reconstruct_flow(summed_coefficients) + gains.sum() * translation_flow, np.float32)

    direct_flow = sum_flows(np.maximum(signed_gains, 0))
    mirrored_flow = mirror_flow(sum_flows(np.maximum(-signed_gains, 0)))
    return np.asarray(direct_flow + mirrored_flow, np.float32)


def _has_measured_velocity(model: EventModel, motion: MotionModel) -> bool:
    """Return whether a regressor measures the velocity of a translating ``motion``.

    The classifier then covers every direction, and no sample is mirrored, so the velocity gives the facing.
    """
    return model.is_steered and motion.velocity[0] > 0
