"""Perspective correction, on a rendered box that is trained from close range and from twice the distance."""

import numpy as np
import pytest
import trimesh

from flow_recognition import train_objects
from flow_recognition.objects.descriptors.manifold import compute_outline_distance
from flow_recognition.objects.descriptors.signature import dequantize_signature
from flow_recognition.objects.geometry.optics import SIZE_IN_METRES
from flow_recognition.settings import SweepSettings
from flow_recognition.sim.objects.sweep_renderer import render_sweeps


def train_views(directory, mesh_path, distance_m, fov_deg):
    """Return the outline and the log size of each reference view, by clip name."""
    render_sweeps([mesh_path], directory, SweepSettings(views=26, frames=2, distance=distance_m, fov=fov_deg))
    (template,) = train_objects(directory).objects
    outlines, _ = dequantize_signature(template.views)
    views = zip(outlines, template.sizes[:, SIZE_IN_METRES], strict=True)
    return dict(zip(template.clips, views, strict=True))


def compute_median_errors(near_views, far_views, sweep_kind):
    """Return the median outline distance and log size difference over the sweeps of one kind."""
    errors = []
    for clip_name in near_views.keys() & far_views.keys():
        if sweep_kind in clip_name:
            near_outline, near_log_size = near_views[clip_name]
            far_outline, far_log_size = far_views[clip_name]
            errors.append((compute_outline_distance(near_outline, far_outline), abs(near_log_size - far_log_size)))
    assert len(errors) > 20
    return np.median(errors, axis=0)


@pytest.mark.slow
def test_perspective_correction_halves_difference_from_far_views(tmp_path):
    mesh_path = tmp_path / "box.stl"
    trimesh.creation.box((0.07, 0.16, 0.21)).export(mesh_path)
    near_views = train_views(tmp_path / "near", mesh_path, distance_m=0.3, fov_deg=70)
    far_views = train_views(tmp_path / "far", mesh_path, distance_m=0.6, fov_deg=39)

    corrected_errors = compute_median_errors(near_views, far_views, "slide_up")
    uncorrected_errors = compute_median_errors(near_views, far_views, "slide_across")
    assert (corrected_errors < uncorrected_errors / 2).all()
