import numpy as np
import pytest
from scipy.spatial import SphericalVoronoi

from flow_recognition.teaching.viewpoints.sweeps import compute_view_directions


@pytest.mark.parametrize("view_count", [12, 31, 92, 500])
def test_view_directions_have_equal_voronoi_areas(view_count):
    areas = SphericalVoronoi(compute_view_directions(view_count)).calculate_areas()
    assert areas == pytest.approx(np.full(view_count, 4 * np.pi / view_count), rel=0.1)


def test_default_view_directions_have_covering_radius_under_17_degrees():
    directions = compute_view_directions()
    voronoi_vertices = SphericalVoronoi(directions).vertices
    nearest_cosines = (voronoi_vertices @ directions.T).max(axis=1)
    assert len(directions) == 92
    assert np.degrees(np.arccos(nearest_cosines)).max() < 17


@pytest.mark.parametrize("view_count", [1, 2, 3, 1000])
def test_view_directions_are_unit_vectors_off_the_poles(view_count):
    directions = compute_view_directions(view_count)
    assert np.linalg.norm(directions, axis=1) == pytest.approx(np.ones(view_count))
    assert np.abs(directions[:, 2]).max() < 1
