"""Next-best-view selection with a mug and a cup, which look the same from every view that hides the handle."""

import numpy as np
import pytest

from flow_recognition import train_objects
from flow_recognition.objects.geometry.sidecar import Volume
from flow_recognition.sim.objects.mesh import make_mottled_mesh
from flow_recognition.sim.objects.primitives import make_cuboid, make_revolved_solid, merge_solids
from flow_recognition.sim.rig.wrist_camera import TabletopScene
from flow_recognition.teaching.session.sweep_store import SweepStore
from flow_recognition.teaching.viewpoints.next_best_view import NextBestViewIdentifier
from flow_recognition.teaching.viewpoints.poses import compute_look_at_pose
from flow_recognition.teaching.viewpoints.sweeps import Sweep

pytestmark = pytest.mark.slow

VOLUME = Volume((0, 0, 0), (0.22, 0.22, 0.13))
CYLINDER_PROFILE = [(0, 0), (0.05, 0), (0.05, 0.13), (0, 0.13)]
MESHES = {
    "cup": make_mottled_mesh(*merge_solids([make_revolved_solid(CYLINDER_PROFILE)])),
    "mug": make_mottled_mesh(
        *merge_solids([make_revolved_solid(CYLINDER_PROFILE), make_cuboid((0.07, 0, 0.06), (0.07, 0.02, 0.05))])
    ),
}
AZIMUTH_STEP_DEG = 20
FOV_DEG = 45
IMAGE_SIZE = (320, 240)


def make_sweep(view_index):
    azimuth = np.radians(AZIMUTH_STEP_DEG * view_index)
    direction = [0.97 * np.cos(azimuth), 0.97 * np.sin(azimuth), 0.243]
    return Sweep(view_index, "arc_across", compute_look_at_pose(np.zeros(3), direction, 0.45), 0.45, 0.1)


SWEEPS = [make_sweep(view_index) for view_index in range(360 // AZIMUTH_STEP_DEG)]


@pytest.fixture(scope="module")
def identifier(tmp_path_factory):
    sweep_directory = tmp_path_factory.mktemp("cups")
    for name, mesh in MESHES.items():
        with TabletopScene(mesh, FOV_DEG, IMAGE_SIZE) as scene:
            for sweep in SWEEPS:
                SweepStore(sweep_directory / name, 1, []).save_sweep(sweep.name, *scene.render_sweep(sweep, VOLUME))
    return NextBestViewIdentifier(train_objects(sweep_directory))


def test_entropy_map_is_lowest_where_handle_is_in_profile(identifier):
    mug_map = identifier.get_entropy_map(1)
    handle_visibility = np.abs(np.sin(np.radians(mug_map.directions[:, 0])))
    entropies = mug_map.compute_entropies(np.full(3, 1 / 3))
    assert entropies[handle_visibility > 0.8].max() < entropies[handle_visibility < 0.1].min()


@pytest.mark.parametrize("yaw", [0.0, 1.4, 4.2])
def test_identifier_selects_side_view_after_ambiguous_view(identifier, yaw):
    identifier.reset()
    with TabletopScene(MESHES["mug"], FOV_DEG, IMAGE_SIZE, seed=1) as scene:
        ambiguous_sweep = SWEEPS[round(np.degrees(yaw + np.pi) / AZIMUTH_STEP_DEG) % len(SWEEPS)]
        identifier.add_sweep(*scene.render_sweep(ambiguous_sweep, VOLUME, yaw))
        assert not identifier.is_confident
        selected_sweep = identifier.select_next_sweep(SWEEPS)
        assert abs(np.sin(np.radians(AZIMUTH_STEP_DEG * selected_sweep.view_index) - yaw)) > 0.6
        belief = identifier.add_sweep(*scene.render_sweep(selected_sweep, VOLUME, yaw))
    assert belief.label == "mug"
    assert belief.frames == 2


def test_identifier_does_not_revisit_view(identifier):
    identifier.reset()
    with TabletopScene(MESHES["cup"], FOV_DEG, IMAGE_SIZE, seed=1) as scene:
        identifier.add_sweep(*scene.render_sweep(SWEEPS[0], VOLUME))
    assert identifier.select_next_sweep(SWEEPS[:1]) is None
