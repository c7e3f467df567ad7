"""Validation of the directories from which objects are trained."""

import pytest

from flow_recognition import InputError
from flow_recognition.objects.training.trainer import find_object_directories


@pytest.mark.parametrize(
    ("names", "expected_message"),
    [
        ([], "1 to 500 of them, but has 0"),
        (["None"], "'None' is reserved"),
        (["mug", "MUG"], "equal apart from case"),
        (["a\tb"], "non-printable"),
    ],
)
def test_invalid_object_directories_raise_input_error(tmp_path, names, expected_message):
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "clip.mp4").touch()
    with pytest.raises(InputError, match=expected_message):
        find_object_directories(tmp_path)
