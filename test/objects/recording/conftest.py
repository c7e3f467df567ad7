"""A short recording that the tests of the recorder share."""

import pytest
from rotating_objects import RotatingObjectClip

from flow_recognition.sim.objects.shapes import make_shape


@pytest.fixture(scope="session")
def mug_frames(cache_across_workers):
    """One second of a mug that rotates by 60 degrees."""

    def render_frames(_):
        return list(RotatingObjectClip(make_shape("mug"), retextured=True, rotation_deg=(0, 60, 0)))

    return cache_across_workers("recording_mug_frames", render_frames)
