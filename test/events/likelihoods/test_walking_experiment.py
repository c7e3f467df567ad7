"""The paper's experiment (Black 1999, section 6.1): a walking model rejects a person who stands still."""

import numpy as np
import pytest

from flow_recognition import Frame, TrainingSettings, detect, open_source, read_labels, read_prior, train


@pytest.fixture(scope="module")
def model(data):
    walks = [example for example in read_labels(data / "actions/train.csv") if example.label == "walking"]
    return train(walks, TrainingSettings(likelihood="brightness")).model


@pytest.mark.parametrize("flicker", [0, 0.15])
def test_walking_model_rejects_static_person_under_noise_and_flicker(data, model, flicker):
    rng = np.random.default_rng(0)
    clip = data / "actions/train/person15_walking_d1_uncomp.avi"
    static_frame = next(frame for frame in open_source(clip) if frame.time >= 2)
    box = read_prior(data / "actions/torsos.csv").for_source(clip)(static_frame.time)
    images = (
        static_frame.image * rng.uniform(1 - flicker, 1) + rng.normal(0, 5, static_frame.image.shape)
        for _ in range(100)
    )
    frames = (Frame(image.clip(0, 255).astype(np.uint8), index / 25) for index, image in enumerate(images))
    assert list(detect(model, frames, prior=lambda _: box)) == []
