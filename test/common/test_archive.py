import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from flow_recognition.common.archive import load_archive, save_archive
from flow_recognition.errors import InputError

SIZE_LIMIT_NAME = "flow_recognition.common.archive.MAX_UNPACKED_BYTES"


@pytest.fixture
def model_file(tmp_path):
    path = tmp_path / "model"
    save_archive(path, "event model", 2, {"labels": ["wave"]}, {"basis": np.arange(40.0)})
    return path


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    header=st.dictionaries(st.text(), st.none() | st.integers() | st.text() | st.lists(st.floats(allow_nan=False))),
    arrays=st.dictionaries(
        st.sampled_from(["file", "header", "allow_pickle", "wave/mean", "größe.npy"]),
        npst.arrays(npst.floating_dtypes() | npst.integer_dtypes(), npst.array_shapes(min_dims=0, min_side=0)),
    ),
)
def test_archive_round_trips(tmp_path_factory, header, arrays):
    path = tmp_path_factory.mktemp("archive") / "model"
    save_archive(path, "test data", 1, header, arrays)
    version, loaded_header, loaded_arrays = load_archive(path, "test data", 3)
    assert version == 1
    assert loaded_header == header
    assert loaded_arrays.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded_arrays[name], array, strict=True)


def test_save_archive_appends_no_suffix(model_file):
    assert list(model_file.parent.iterdir()) == [model_file]


def test_archive_opens_with_numpy(model_file):
    with np.load(model_file) as archive:
        assert archive["basis"][7] == 7


def test_load_archive_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match="absent: cannot be read"):
        load_archive(tmp_path / "absent", "event model", 2)


def test_load_archive_rejects_newer_version(model_file):
    with pytest.raises(InputError, match="version 2, newer than the 1"):
        load_archive(model_file, "event model", 1)


def test_load_archive_rejects_other_kind(model_file):
    with pytest.raises(InputError, match="'event model', where 'object model' is needed"):
        load_archive(model_file, "object model", 2)


def test_load_archive_rejects_truncated_file(model_file):
    original = model_file.read_bytes()
    for byte_count in range(0, len(original), 3):
        model_file.write_bytes(original[:byte_count])
        with pytest.raises(InputError, match="damaged"):
            load_archive(model_file, "event model", 2)


def test_load_archive_never_returns_corrupted_values(model_file):
    original = model_file.read_bytes()
    for index in range(0, len(original), 3):
        corrupted = bytearray(original)
        corrupted[index] ^= 0x55
        model_file.write_bytes(corrupted)
        try:
            _, header, arrays = load_archive(model_file, "event model", 2)
        except InputError:
            continue
        assert header == {"labels": ["wave"]}
        np.testing.assert_array_equal(arrays["basis"], np.arange(40.0))


def test_load_archive_rejects_pickled_array(model_file):
    with zipfile.ZipFile(model_file) as archive:
        envelope = archive.read("envelope.json")
    with zipfile.ZipFile(model_file, "w") as archive:
        archive.writestr("envelope.json", envelope)
        with archive.open("basis.npy", "w") as member:
            np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        load_archive(model_file, "event model", 2)


def test_load_archive_enforces_size_limit(model_file, monkeypatch):
    monkeypatch.setattr(SIZE_LIMIT_NAME, 100)
    with pytest.raises(InputError, match="limit"):
        load_archive(model_file, "event model", 2)


def test_save_archive_enforces_size_limit(model_file, monkeypatch):
    original = model_file.read_bytes()
    monkeypatch.setattr(SIZE_LIMIT_NAME, 100)
    with pytest.raises(InputError, match="limit"):
        save_archive(model_file, "event model", 2, {}, {"large": np.zeros(100)})
    assert model_file.read_bytes() == original


def test_save_archive_rejects_target_of_other_kind(model_file):
    original = model_file.read_bytes()
    with pytest.raises(InputError, match="'event model', not 'object model'"):
        save_archive(model_file, "object model", 1, {}, {})
    assert model_file.read_bytes() == original


def test_save_archive_rejects_foreign_npz_target(tmp_path):
    np.savez(tmp_path / "data.npz", values=np.arange(3))
    with pytest.raises(InputError, match="not marked as a flow-recognition event model"):
        save_archive(tmp_path / "data.npz", "event model", 1, {}, {})


@pytest.mark.parametrize("byte_count", [0, 100])
def test_save_archive_replaces_empty_or_truncated_model(model_file, byte_count):
    model_file.write_bytes(model_file.read_bytes()[:byte_count])
    save_archive(model_file, "event model", 2, {}, {})
    assert load_archive(model_file, "event model", 2) == (2, {}, {})
