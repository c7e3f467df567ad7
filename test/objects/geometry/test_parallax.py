"""Parallax segmentation and the alignment check, on rendered sweeps of a wrist camera over a textured table."""

from dataclasses import replace

import numpy as np
import pytest

from flow_recognition import FlowSettings, InputError
from flow_recognition.objects.geometry.aim_check import find_alignment_error
from flow_recognition.objects.geometry.parallax import measure_parallax
from flow_recognition.objects.geometry.sidecar import Volume
from flow_recognition.sim.objects.shapes import make_shape
from flow_recognition.sim.rig.wrist_camera import TabletopScene
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation
from flow_recognition.teaching.viewpoints.sweeps import plan_sweeps

pytestmark = pytest.mark.slow

MUG = make_shape("mug")
VOLUME = Volume((0, 0, 0), MUG.bounding_box.size)
SWEEPS = plan_sweeps(np.zeros(3), 0.45, focal_length_px=290)
HIGH_SWEEPS = SWEEPS[4 * 8 : 4 * 9]
LOW_SWEEPS = SWEEPS[4 * 38 : 4 * 39]


@pytest.fixture(scope="module")
def tabletop():
    with TabletopScene(MUG, 45, (320, 240)) as tabletop:
        yield tabletop


def compute_silhouette_iou(tabletop, frames, sidecar, true_sidecar):
    """Return the intersection over union of the segmented and the rendered mask of the middle frame."""
    mask = measure_parallax(frames, sidecar, FlowSettings()).field.silhouette > 0
    true_mask = tabletop.render_mask(make_translation([0, 0, -true_sidecar.table]) @ true_sidecar.poses[2])
    return (mask & true_mask).sum() / (mask | true_mask).sum()


@pytest.mark.parametrize("sweep", [*HIGH_SWEEPS, *LOW_SWEEPS], ids=lambda sweep: sweep.name)
def test_parallax_segments_the_object(tabletop, sweep):
    frames, sidecar = tabletop.render_sweep(sweep, VOLUME)
    assert compute_silhouette_iou(tabletop, frames, sidecar, sidecar) > 0.85


def test_parallax_tolerates_typical_hand_eye_error(tabletop):
    frames, true_sidecar = tabletop.render_sweep(HIGH_SWEEPS[0], VOLUME)
    perturbed_poses = true_sidecar.poses @ make_translation([0.003, -0.003, 0.002]) @ make_rotation([0.01, -0.01, 0.01])
    sidecar = replace(true_sidecar, poses=perturbed_poses)
    assert compute_silhouette_iou(tabletop, frames, sidecar, true_sidecar) > 0.85
    assert find_alignment_error(frames, sidecar) is None


def test_parallax_measures_distance_within_oversized_volume(tabletop):
    frames, sidecar = tabletop.render_sweep(SWEEPS[0], Volume((0, 0, 0), (0.3, 0.3, 0.4)))
    rim_distance_m = 0.45 + 0.2 - MUG.bounding_box.size[2]
    parallax = measure_parallax(frames, sidecar, FlowSettings())
    assert parallax.optics.distance == pytest.approx(rim_distance_m, rel=0.06)


def test_parallax_rejects_missing_frame(tabletop):
    frames, sidecar = tabletop.render_sweep(SWEEPS[0], VOLUME)
    with pytest.raises(InputError, match=r"does not fit its sidecar, which has 5 poses.* 4 were read"):
        measure_parallax(frames[1:], sidecar, FlowSettings())


def test_alignment_check_reports_missing_object(tabletop):
    sweep = HIGH_SWEEPS[0]
    frames, sidecar = tabletop.render_sweep(
        replace(sweep, midpoint_pose=make_translation([0, 0.3, 0]) @ sweep.midpoint_pose), VOLUME
    )
    nominal_sidecar = replace(sidecar, poses=make_translation([0, -0.3, 0]) @ sidecar.poses)
    assert "no object is seen" in find_alignment_error(frames, nominal_sidecar)


@pytest.mark.parametrize(
    "mount_error", [make_translation([0.08, 0, 0]), make_rotation([0, 0, np.pi / 2]), make_rotation([0, 0.2, 0])]
)
def test_alignment_check_reports_wrong_camera_mount(tabletop, mount_error):
    frames, sidecar = tabletop.render_sweep(HIGH_SWEEPS[0], VOLUME)
    wrong_sidecar = replace(sidecar, poses=sidecar.poses @ mount_error)
    assert "check the camera's mount" in find_alignment_error(frames, wrong_sidecar)
