"""The flow and the facing that samples predict."""

import numpy as np
import pytest
from tracks import build_samples, build_translation_model

from flow_recognition import load_model
from flow_recognition.events.tracking.expected_flow import compute_expected_flow, is_mirrored


@pytest.mark.parametrize("facing", [1, -1])
def test_trained_flow_follows_facing(facing):
    model = build_translation_model("push")
    samples = build_samples(facing=facing, phase=0.5)
    flow = compute_expected_flow(model, model.motions[0], samples.state, samples.weights)
    assert flow.mean(axis=(1, 2)) == pytest.approx([8 * facing, 0])


@pytest.mark.parametrize("label", ["walking", "running"])
@pytest.mark.parametrize("vx", [60, -60])
def test_builtin_gait_flow_follows_velocity(label, vx):
    model = load_model("builtin")
    (motion,) = model.get_variants(label)
    samples = build_samples(0.1, vx=vx, phase=np.linspace(0, 0.9, 10))
    flow = compute_expected_flow(model, motion, samples.state, samples.weights)
    torso_vx, torso_vy = flow[:, 8:12, 11:13].mean(axis=(1, 2))
    assert torso_vx == pytest.approx(vx, rel=0.3)
    assert abs(torso_vy) < 0.1 * abs(vx)
    assert is_mirrored(model, motion, samples.state[:, 0]) == (vx < 0)
