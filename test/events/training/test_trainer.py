import cv2
import numpy as np
import pytest

from flow_recognition import Box, Example, Frame, InputError, TrainingSettings, detect, train
from flow_recognition.sim.people.demo_clips import write_clip
from flow_recognition.sim.people.demo_scene import DemoScene

BRIGHTNESS_SETTINGS = TrainingSettings(likelihood="brightness")
"""Localization and alignment are the same as by default, but no classifier has to be trained."""
SWIPE_DIRECTIONS = {"left": -1, "right": 1}


def save_clip(path, frames):
    write_clip(path, frames)
    return path


def generate_texture(rng, side_px):
    noise = rng.uniform(40, 220, (side_px // 4, side_px // 4))
    return cv2.resize(noise, (side_px, side_px)).astype(np.uint8)


def render_swipe(direction, seed):
    """Yield 160x160 frames in which a textured square moves left (-1), right (1) or not at all (0)."""
    rng = np.random.default_rng(seed)
    background = generate_texture(rng, 160)
    hand = generate_texture(rng, 32)
    half_duration_frames = 10 + seed % 3
    for index in range(50):
        progress = np.clip((index - 25) / half_duration_frames, -1, 1)
        x = 64 + round(direction * 45 * progress)
        image = background.copy()
        image[64:96, x : x + 32] = hand
        yield Frame(image, index / 25)


@pytest.fixture(scope="module")
def scenes():
    return {
        "walking": DemoScene(["walking"], 1, size=(320, 180)),
        "squat": DemoScene(["squat", "squat"], 1, size=(320, 180), pause=2.5),
    }


@pytest.fixture(scope="module")
def motions(scenes, tmp_path_factory):
    """The motion models by label, trained from clips without annotated times or boxes."""
    directory = tmp_path_factory.mktemp("clips")
    examples = [Example(save_clip(directory / f"{label}.mp4", scene), label) for label, scene in scenes.items()]
    model = train(examples, BRIGHTNESS_SETTINGS).model
    return {motion.label: motion for motion in model.motions}


@pytest.mark.slow
def test_train_localizes_unannotated_gait(scenes, motions):
    scene = scenes["walking"]
    motion = motions["walking"]
    assert motion.cyclic
    assert motion.duration == pytest.approx(scene.actions[0].period, rel=0.08)
    assert motion.velocity[0] > 0.2
    box_height_px = motion.box[1] * motion.extent * 180
    assert box_height_px == pytest.approx(scene.compute_box(2).height, rel=0.2)


@pytest.mark.slow
def test_train_localizes_unannotated_one_shot_instances(scenes, motions):
    motion = motions["squat"]
    true_durations = [action.end - action.start for action in scenes["squat"].actions]
    assert not motion.cyclic
    assert motion.example_count == 2
    assert motion.velocity == (0, 0)
    assert motion.duration == pytest.approx(np.mean(true_durations), rel=0.3)


@pytest.mark.slow
def test_basis_flows_are_orthonormal_within_mask(motions):
    motion = motions["walking"]
    basis = motion.basis.reshape(3, -1)
    assert basis @ basis.T == pytest.approx(np.eye(3), abs=1e-4)
    assert np.abs(motion.basis * (1 - motion.mask)).max() < 1e-5


@pytest.mark.slow
def test_train_keeps_mirror_image_labels_distinct(tmp_path):
    examples = []
    for label, direction in SWIPE_DIRECTIONS.items():
        for seed in range(3):
            clip_path = save_clip(tmp_path / f"{label}{seed}.mp4", render_swipe(direction, seed))
            examples.append(Example(clip_path, label))
    training = train(examples)
    assert "left, right" in training.notes[0]
    assert training.overall.f1 == 1
    for label, direction in SWIPE_DIRECTIONS.items():
        events = detect(training.model, render_swipe(direction, 7))
        assert [event.label for event in events] == [label]


@pytest.mark.parametrize(
    ("direction", "annotation", "expected_message"),
    [
        (0, {}, "nothing moves"),
        (0, {"start": 0.5, "end": 1.5, "box": Box(80, 80, 60, 60)}, "nothing moves"),
        (1, {"start": 500, "end": 1500}, "past the end"),
        (1, {"box": Box(900, 80, 60, 60)}, r"\(900, 80\) is outside the 160x160 image"),
        (1, {"cyclic": True}, "no cycle repeats"),
    ],
)
def test_train_rejects_unusable_annotation_with_its_location(tmp_path, direction, annotation, expected_message):
    clip_path = save_clip(tmp_path / "swipe.mp4", render_swipe(direction, 0))
    example = Example(clip_path, "swipe", location="labels.csv, line 2", **annotation)
    with pytest.raises(InputError, match=f"labels.csv, line 2: .*{expected_message}"):
        train([example], BRIGHTNESS_SETTINGS)
