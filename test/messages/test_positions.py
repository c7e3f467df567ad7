import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from flow_recognition.messages.positions import compute_bearing_quaternion


@pytest.mark.parametrize("ray", [(0, 0, 1), (0.5, 0, 1), (-0.7, 0.4, 1), (0.2, -0.9, 1)])
def test_bearing_has_x_along_ray_and_no_roll(ray):
    x_axis, y_axis, z_axis = Rotation.from_quat(compute_bearing_quaternion(np.array(ray, float))).as_matrix().T
    assert x_axis == pytest.approx(ray / np.linalg.norm(ray))
    assert y_axis[1] == pytest.approx(0)
    assert z_axis[1] < 0
