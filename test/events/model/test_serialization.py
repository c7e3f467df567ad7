"""The event model file: round trips, validation, and the constants on which stored classifiers depend."""

import numpy as np
import pytest

from flow_recognition import InputError, load_model, save_model
from flow_recognition.common.archive import load_archive, save_archive
from flow_recognition.events.features.patches import PATCH_SIDE
from flow_recognition.events.features.temporal_filter import CHANNEL_COUNT, TIME_CONSTANTS_S
from flow_recognition.events.model.classifier import (
    BACKGROUND_CLASS,
    FIRST_EVENT_CLASS,
    IDLE_CLASS,
    FeatureProjection,
)
from flow_recognition.events.model.serialization import BUILTIN_FILE, KIND, VERSION


def test_trained_model_round_trip_is_byte_identical(demo_model, tmp_path):
    save_model(load_model(demo_model), tmp_path / "copy.npz")
    assert (tmp_path / "copy.npz").read_bytes() == demo_model.read_bytes()


def test_save_model_reproduces_builtin_file(tmp_path):
    save_model(load_model("builtin"), tmp_path / "copy.npz")
    _, header, arrays = load_archive(tmp_path / "copy.npz", KIND, VERSION)
    _, expected_header, expected_arrays = load_archive(BUILTIN_FILE, KIND, VERSION)
    assert header == expected_header
    np.testing.assert_equal(arrays, expected_arrays)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda header, arrays: arrays.pop("basis"),
        lambda header, arrays: arrays.update(states=arrays["states"] + 1),
        lambda header, arrays: arrays.update(weights_1=arrays["weights_1"][:5]),
        lambda header, arrays: arrays.update(trajectory=arrays["trajectory"] * float("nan")),
        lambda header, arrays: arrays.update(mask=arrays["mask"] * 0),
        lambda header, arrays: arrays.update(vigours=arrays["vigours"][1:]),
        lambda header, arrays: header["motions"][0].update(duration=0),
        lambda header, arrays: header["motions"][0].update(box=[1, 1, 1], velocity=[0]),
        lambda header, arrays: header["motions"].pop(),
        lambda header, arrays: header["flow"].update(cells=1),
        lambda header, arrays: header.update(succession=1),
        lambda header, arrays: header.update(scale_range=[2, 1]),
        lambda header, arrays: header.update(max_hold=-1),
        lambda header, arrays: header["start_calibration"].update(bias="high"),
        lambda header, arrays: header.update(encoder_layers=2),
        lambda header, arrays: header.update(verifier_layers=1),
        lambda header, arrays: arrays.update(encoder_weights_0=arrays["encoder_weights_0"][:37]),
        lambda header, arrays: arrays.update(regressor=arrays["regressor"][:, :3]),
    ],
)
def test_load_model_rejects_inconsistent_file(tmp_path, corrupt):
    _, header, arrays = load_archive(BUILTIN_FILE, KIND, VERSION)
    corrupt(header, arrays)
    save_archive(tmp_path / "bad.npz", KIND, VERSION, header, arrays)
    with pytest.raises(InputError, match=r"bad\.npz: the event model is damaged"):
        load_model(tmp_path / "bad.npz")


def test_classifier_input_constants_match_format_version():
    """The file does not record these constants. If one changes, stored classifiers are invalid: raise VERSION."""
    assert VERSION == 2
    assert TIME_CONSTANTS_S.tolist() == [0.02, 0.04, 0.04, 0.08, 0.16, 0.32]
    assert (CHANNEL_COUNT, PATCH_SIDE) == (3, 12)
    assert (BACKGROUND_CLASS, IDLE_CLASS, FIRST_EVENT_CLASS) == (0, 1, 2)


def test_classifier_features_match_format_version():
    """The file does not record these formulas either."""
    basis = np.zeros((3 * 12 * 12, 2), np.float32)
    basis[0, 0] = 1  # The x velocity of the first bin.
    basis[-1, 1] = 1  # The speed of the last bin.
    stage_values = np.arange(1, 7, dtype=np.float32)
    patches = np.ones((1, 6, 3, 12, 12), np.float32) * stage_values[:, None, None, None]
    (features,) = FeatureProjection(2.0, basis)(patches)
    assert VERSION == 2
    assert features[:-1] == pytest.approx(np.repeat(stage_values / np.sqrt(2 * (2 + stage_values)), 2), rel=1e-5)
    assert features[-1] == pytest.approx(np.log(stage_values[3] / 2 + 0.2), rel=1e-5)
