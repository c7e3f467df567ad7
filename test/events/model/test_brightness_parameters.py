"""The encoding and the validation of the brightness likelihood's parameters."""

from dataclasses import astuple, replace

import numpy as np
import pytest

from flow_recognition.events.model.brightness_parameters import (
    BrightnessParameters,
    ResidualModel,
    decode_brightness_parameters,
    encode_brightness_arrays,
    encode_brightness_header,
    validate_brightness_parameters,
)

MOTION_COUNT = 2
RESIDUAL_MODEL = ResidualModel(
    basis=np.full((3, 2, 4, 4), 1, np.float32),
    trajectories=np.full((MOTION_COUNT, 5, 3), 2, np.float32),
    whitening=np.eye(3, dtype=np.float32),
    background_means=np.full((4, 3), 3, np.float32),
    background_weights=np.full(4, 0.25, np.float32),
)


@pytest.mark.parametrize("residual_model", [None, RESIDUAL_MODEL])
def test_parameters_round_trip(residual_model):
    parameters = BrightnessParameters(True, residual_model)
    decoded = decode_brightness_parameters(encode_brightness_header(parameters), encode_brightness_arrays(parameters))
    validate_brightness_parameters(decoded, MOTION_COUNT)
    np.testing.assert_equal(astuple(decoded), astuple(parameters))


def test_file_without_parameters_has_no_gain_control_or_residual_model():
    assert decode_brightness_parameters({}, {}) == BrightnessParameters(gain_control=False, residual_model=None)


def test_decoding_rejects_missing_array():
    arrays = encode_brightness_arrays(BrightnessParameters(True, RESIDUAL_MODEL))
    del arrays["brightness_basis"]
    with pytest.raises(KeyError, match="brightness_basis"):
        decode_brightness_parameters({}, arrays)


@pytest.mark.parametrize(
    ("field", "array", "expected_message"),
    [
        ("basis", np.ones((3, 2, 4, 5)), "brightness_basis has shape"),
        ("trajectories", np.ones((3, 5, 3)), "brightness_trajectories has shape"),
        ("trajectories", np.ones((2, 1, 3)), "2 knots"),
        ("whitening", np.eye(2), "brightness_whitening has shape"),
        ("background_means", np.ones((5, 3)), "brightness_background_means has shape"),
        ("background_weights", np.zeros(4), "expected positive weights"),
    ],
)
def test_validation_rejects_inconsistent_array(field, array, expected_message):
    parameters = BrightnessParameters(True, replace(RESIDUAL_MODEL, **{field: array}))
    with pytest.raises(ValueError, match=expected_message):
        validate_brightness_parameters(parameters, MOTION_COUNT)
