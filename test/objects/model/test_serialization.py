"""Serialization of object models."""

import pytest

from flow_recognition import InputError, load_object_model, save_object_model
from flow_recognition.common.archive import load_archive, save_archive
from flow_recognition.objects.model.serialization import KIND, VERSION


def test_model_round_trip_is_byte_identical(object_model, tmp_path):
    copy_path = tmp_path / "copy.npz"
    save_object_model(load_object_model(object_model), copy_path)
    assert copy_path.read_bytes() == object_model.read_bytes()


def test_model_file_has_documented_keys(object_model):
    _, header, arrays = load_archive(object_model, KIND, VERSION)
    assert list(header) == ["method", "flow", "names", "counts"]
    assert list(header["flow"]) == ["cells", "noise", "max_gap"]
    assert list(arrays) == ["views", "sizes", "directions", "clips"]


@pytest.mark.parametrize(
    "header_changes",
    [{"method": "eigenflow"}, {"method": "new"}, {"counts": [1, 1, 1, 1]}, {"names": ["a"]}, {"flow": {}}],
)
def test_inconsistent_header_raises_input_error(object_model, tmp_path, header_changes):
    _, header, arrays = load_archive(object_model, KIND, VERSION)
    save_archive(tmp_path / "bad.npz", KIND, VERSION, header | header_changes, arrays)
    with pytest.raises(InputError, match=r"bad\.npz: the object model is damaged"):
        load_object_model(tmp_path / "bad.npz")
