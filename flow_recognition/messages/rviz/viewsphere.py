"""A teaching session's viewsphere as RViz markers around the object."""

import numpy as np

from flow_recognition.messages.factory import Message, MessageFactory
from flow_recognition.messages.rviz.marker_builder import MarkerArrayBuilder
from flow_recognition.teaching.session.status import ViewsphereState
from flow_recognition.teaching.viewpoints.sweeps import compute_view_directions

_PLANNED_COLOUR = (0.34, 0.71, 0.91)
_RECORDED_COLOUR = (0.0, 0.62, 0.45)
_UNREACHABLE_COLOUR = (0.4, 0.4, 0.4)
_LOW_ENTROPY_COLOUR = np.array([0.94, 0.89, 0.26])
_HIGH_ENTROPY_COLOUR = np.array([0.35, 0.1, 0.45])
_MIN_FULL_SCALE_ENTROPY_NATS = 0.1

# Fractions of the viewsphere's radius.
_MARKER_DIAMETER_FRACTION = 0.06
_ENTROPY_RADIUS_FRACTION = 0.7


def make_viewsphere_message(factory: MessageFactory, header: Message, state: ViewsphereState) -> Message:
    """Return a `MarkerArray` with a sphere per view, coloured by status, and the entropy map on an inner shell.

    The view directions are in the object frame, with the turntable at angle zero.
    """
    rig = state.rig
    builder = MarkerArrayBuilder(factory, header, lifetime_s=0)
    diameter = _MARKER_DIAMETER_FRACTION * rig.camera_distance
    positions = rig.object_centre + rig.camera_distance * compute_view_directions(rig.view_count)
    unreachable_views = set(range(rig.view_count)) - state.planned_views - state.recorded_views
    builder.add_spheres("planned", positions[sorted(state.planned_views)], diameter, _PLANNED_COLOUR)
    builder.add_spheres("done", positions[sorted(state.recorded_views)], diameter, _RECORDED_COLOUR)
    builder.add_spheres("unreachable", positions[sorted(unreachable_views)], diameter, _UNREACHABLE_COLOUR)
    if state.entropies:
        directions, entropies = state.entropies
        entropy_positions = rig.object_centre + _ENTROPY_RADIUS_FRACTION * rig.camera_distance * directions
        fractions = entropies / entropies.max(initial=_MIN_FULL_SCALE_ENTROPY_NATS)
        colour_range = _HIGH_ENTROPY_COLOUR - _LOW_ENTROPY_COLOUR
        colours = [tuple(_LOW_ENTROPY_COLOUR + fraction * colour_range) for fraction in fractions]
        builder.add_spheres("entropy", entropy_positions, diameter, colours)
    return builder.to_message()
