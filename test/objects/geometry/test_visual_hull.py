"""Visual hull views of a box that an arm records from elevations of 15 degrees and more."""

import numpy as np
import pytest

from flow_recognition import Optics, recognize, train_objects
from flow_recognition.objects.geometry.optics import SIZE_IN_METRES
from flow_recognition.objects.geometry.sidecar import Volume
from flow_recognition.sim.objects.object_clip import ObjectTestClip
from flow_recognition.sim.objects.shapes import make_shape
from flow_recognition.sim.rig.wrist_camera import TabletopScene
from flow_recognition.teaching.session.sweep_store import SweepStore
from flow_recognition.teaching.viewpoints.sweeps import plan_sweeps

pytestmark = pytest.mark.slow

SWEEPS = plan_sweeps(np.zeros(3), 0.45, focal_length_px=290, view_count=70)[: 4 * 26 : 4]


def record_box_sweeps(directory, sweeps, placement=1, yaw_rad=0.0):
    store = SweepStore(directory / "box", placement, [])
    with TabletopScene(make_shape("box"), 45, (320, 240)) as tabletop:
        volume = Volume((0, 0, 0), (0.17, 0.17, tabletop.object_height))
        for sweep in sweeps:
            store.save_sweep(sweep.name, *tabletop.render_sweep(sweep, volume, yaw_rad))


def test_hull_side_views_have_the_true_size(tmp_path):
    record_box_sweeps(tmp_path, SWEEPS)
    model = train_objects(tmp_path)

    (template,) = model.objects
    is_side_view = template.directions[:, 1] == 0
    radii_m = np.exp(template.sizes[is_side_view, SIZE_IN_METRES])
    # The radius of gyration of a rectangle whose width ranges from the box's narrowest side to its diagonal.
    expected_range_m = np.hypot([0.06, 0.16], 0.2) / 12**0.5
    assert [radii_m.min(), radii_m.max()] == pytest.approx(expected_range_m, rel=0.08)
    side_clip = ObjectTestClip(make_shape("box"), "pendulum_across", 2, "clutter")
    assert recognize(model, side_clip, Optics(30, 0.9)).label == "box"


def test_hull_does_not_combine_placements(tmp_path):
    record_box_sweeps(tmp_path, SWEEPS[::2])
    record_box_sweeps(tmp_path, SWEEPS[1::2], placement=2, yaw_rad=1.0)
    (template,) = train_objects(tmp_path).objects
    assert len(template.views) == len(SWEEPS)
