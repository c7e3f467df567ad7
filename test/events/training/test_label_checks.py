import re

import pytest
from hands import make_corner_script, make_lift_script, make_rest_script, write_hand_clip

from flow_recognition import Example, TrainingSettings, train

pytestmark = pytest.mark.slow

MOTION_SCRIPTS = {
    "lift": make_lift_script(),
    "corner": make_corner_script(),
    "slow_lift": make_lift_script(duration_s=1.7),
}


def collect_training_warnings(directory, motions_by_label):
    """Render one clip per motion name, train on them, and return the warnings about the training data."""
    examples = []
    for label, motion_names in motions_by_label.items():
        for motion_name in motion_names:
            clip_index = len(examples)
            script = make_rest_script(0.3) + MOTION_SCRIPTS[motion_name]
            clip_path = write_hand_clip(directory / f"{clip_index}.mp4", script, seed=clip_index)
            examples.append(Example(clip_path, label))
    notes = train(examples, TrainingSettings(likelihood="brightness")).notes
    return [note for note in notes if not note.startswith("The brightness likelihood")]


def test_training_does_not_warn_of_consistent_instances(tmp_path):
    assert collect_training_warnings(tmp_path, {"up": ["lift"] * 2, "round": ["corner"] * 2}) == []


def test_training_warns_of_two_labels_with_same_motion(tmp_path):
    (warning,) = collect_training_warnings(tmp_path, {"up": ["lift"] * 2, "hoist": ["lift"] * 2})
    assert "'hoist' and 'up' are similar" in warning


@pytest.mark.parametrize(
    ("outlier_motion", "expected_reason"), [("corner", "has a flow correlation of at most"), ("slow_lift", "lasts 3.")]
)
def test_outlier_warning_gives_location_and_reason(tmp_path, outlier_motion, expected_reason):
    (warning,) = collect_training_warnings(tmp_path, {"up": ["lift", outlier_motion, "lift"]})
    assert re.search(r"1\.mp4, 0\.[23] s to \d\.\d s", warning)
    assert f"this instance of 'up' {expected_reason}" in warning
