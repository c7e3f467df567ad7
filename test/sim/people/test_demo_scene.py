import numpy as np
import pytest

from flow_recognition.errors import InputError
from flow_recognition.sim.people.demo_scene import DemoScene
from flow_recognition.sim.people.poses import MOTIONS

IMAGE_SIZE = (240, 136)
FRAME_RATE_HZ = 10


def test_scene_images_are_determined_by_seed():
    def render_first_image(seed):
        scene = DemoScene(["wave"], seed, size=IMAGE_SIZE, frame_rate=FRAME_RATE_HZ)
        return next(iter(scene)).image

    assert np.array_equal(render_first_image(1), render_first_image(1))
    assert not np.array_equal(render_first_image(1), render_first_image(2))


@pytest.mark.parametrize("label", MOTIONS)
def test_scene_motion_matches_ground_truth_interval_and_box(label):
    scene = DemoScene([label], seed=3, noise_std=0, size=IMAGE_SIZE, frame_rate=FRAME_RATE_HZ)
    (event,) = scene.actions
    frames = list(scene)
    assert len(frames) == len(scene)
    is_changed = np.abs(np.diff([frame.image.astype(int) for frame in frames], axis=0)) > 12
    frame_indices, rows, columns = np.nonzero(is_changed)
    motion_start = frame_indices.min() / FRAME_RATE_HZ
    motion_end = (frame_indices.max() + 1) / FRAME_RATE_HZ
    assert (motion_start, motion_end) == pytest.approx((event.start, event.end), abs=0.2)
    assert np.abs(columns - event.box.x).max() <= event.box.width / 2 + 2
    assert np.abs(rows - event.box.y).max() <= event.box.height / 2 + 4


@pytest.mark.parametrize(("variant", "direction"), [(0, 1), (1, -1)])
def test_scene_walk_translates_and_is_periodic(variant, direction):
    scene = DemoScene(["walking"], variant=variant)
    (walk,) = scene.actions
    first_stride_box = scene.compute_box(walk.start + 0.75 * walk.period)
    midstance_box = scene.compute_box(walk.start + 1.05 * walk.period)
    second_stride_box = scene.compute_box(walk.start + 1.75 * walk.period)
    assert direction * (second_stride_box.x - first_stride_box.x) > 0.5 * first_stride_box.height
    assert second_stride_box.width == pytest.approx(first_stride_box.width)
    assert midstance_box.width < 0.8 * first_stride_box.width


@pytest.mark.parametrize("size", [(480, 270), (160, 120), (120, 160)])
@pytest.mark.parametrize("seed", range(3))
def test_scene_body_stays_inside_image(size, seed):
    for event in DemoScene(["raise_arms", "walking", "wave", "walking", "squat"], seed, seed, size).actions:
        assert event.box.width / 2 <= event.box.x <= size[0] - event.box.width / 2
        assert event.box.height / 2 <= event.box.y <= size[1] - event.box.height / 2


def test_scene_rejects_unknown_motion():
    with pytest.raises(InputError, match="wave, raise_arms, squat, walking"):
        DemoScene(["jump"])
