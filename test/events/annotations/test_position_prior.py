"""Position prior files."""

from contextlib import suppress
from dataclasses import astuple

import numpy as np
import pytest
from csv_fuzz import FUZZ_SETTINGS, generate_csv_bytes, limit_resources
from hypothesis import given

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.position_prior import read_prior

HEADER = "time,x,y,width,height"


def read_prior_lines(directory, *lines):
    (directory / "prior.csv").write_text("\n".join(lines))
    return read_prior(directory / "prior.csv")


def test_boxes_are_interpolated_only_across_short_gaps(tmp_path):
    get_box = read_prior_lines(tmp_path, HEADER, "1.25,30,20,8,8", "1,10,20,4,8", "3,50,20,4,8").for_source("any.mp4")
    assert get_box(1.125) == Box(20, 20, 6, 8)
    assert get_box(1) == get_box(0.999) == Box(10, 20, 4, 8)
    assert get_box(3) == Box(50, 20, 4, 8)
    assert [get_box(time) for time in (0.9, 1.3, 2.9, 3.1)] == [None] * 4


def test_source_matches_by_path_then_by_unique_name(tmp_path):
    prior = read_prior_lines(tmp_path, f"file,{HEADER}", "a/1.avi,0,1,1,1,1", "b/1.avi,0,2,1,1,1", "b/2.avi,0,3,1,1,1")
    assert prior.for_source(tmp_path / "a/../b/1.avi")(0).x == 2
    assert prior.for_source("moved/2.avi")(0).x == 3
    with pytest.raises(InputError, match="could be any of"):
        prior.for_source("moved/1.avi")
    with pytest.raises(InputError, match=r"no rows for 3\.avi"):
        prior.for_source("3.avi")


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,0,2,1,1,1", "another box"), ("a,1", "box is empty"), (",1,1,1,1,1", "file"), ("a,-1,1,1,1,1", "negative")],
)
def test_invalid_row_error_names_line(tmp_path, row, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_prior_lines(tmp_path, f"file,{HEADER}", "a,0,1,1,1,1", row)


@FUZZ_SETTINGS
@given(generate_csv_bytes(f"file,{HEADER}", ["a.avi", "0.25", "1", "2", "3", "4"]))
def test_fuzzed_file_gives_valid_boxes_or_input_error(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "fuzzed_prior.csv"
    path.write_bytes(data)
    with limit_resources(), suppress(InputError):
        get_box = read_prior(path).for_source("a.avi")
        for box in filter(None, map(get_box, (0, 0.1, 0.25, 1))):
            assert np.isfinite(astuple(box)).all()
            assert min(box.width, box.height) > 0


def test_real_prior_file_is_read(data):
    get_box = read_prior(data / "actions/torsos.csv").for_source(data / "actions/train/person15_walking_d1_uncomp.avi")
    assert get_box(0.88) == Box(138, 57, 44, 74)
    assert get_box(0) is None


def test_id_column_gives_interpolated_box_of_every_present_person(tmp_path):
    prior = read_prior_lines(tmp_path, f"id,{HEADER}", "a,0,10,1,1,1", "b,0,50,1,1,1", "a,0.5,20,1,1,1")
    get_boxes = prior.for_source("any.mp4")
    assert prior.has_ids
    assert get_boxes(0) == {"a": Box(10, 1, 1, 1), "b": Box(50, 1, 1, 1)}
    assert get_boxes(0.25) == {"a": Box(15, 1, 1, 1)}
    assert get_boxes(1) == {}


def test_row_without_id_among_rows_with_ids_is_rejected(tmp_path):
    with pytest.raises(InputError, match="line 3: id is empty"):
        read_prior_lines(tmp_path, f"id,{HEADER}", "a,0,10,1,1,1", ",1,50,1,1,1")


def test_unknown_column_is_ignored_without_id_column(tmp_path):
    prior = read_prior_lines(tmp_path, f"file,{HEADER},score", "a.avi,0,10,1,1,1,0.9")
    assert prior.for_source("a.avi")(0) == Box(10, 1, 1, 1)
