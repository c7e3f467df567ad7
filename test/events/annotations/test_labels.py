"""Label files and directories of clips."""

import csv
import io
import math
from contextlib import suppress

import pytest
from csv_fuzz import FUZZ_SETTINGS, generate_csv_bytes, limit_resources
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_recognition.common.box import Box
from flow_recognition.errors import InputError
from flow_recognition.events.annotations.labels import Example, read_labels

HEADER = "file,label,start,end,x,y,width,height,cyclic"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labels").resolve()
    (directory / "clips").mkdir()
    (directory / "clips/a.mp4").touch()
    (directory / "a.mp4").touch()
    return directory


def read_label_text(directory, text):
    (directory / "labels.csv").write_bytes(text.encode())
    return read_labels(directory / "labels.csv")


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    label=st.sampled_from(["wave", "größe", "left, then; right", 'the "nod"']),
    start=st.integers(0, 99_999),
    delimiter=st.sampled_from(",;\t"),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    preamble=st.sampled_from(["", "\ufeff", "\ufeff\n", "My clips,,\n", "sep=;\n"]),
    column_order=st.permutations(range(9)),
    change_case=st.sampled_from([str.lower, str.upper, str.title]),
    decimal_mark=st.sampled_from(".,"),
    slash=st.sampled_from("/\\"),
    padding=st.sampled_from(["", " ", "\xa0"]),
)
def test_spreadsheet_variants_give_same_example(
    directory, label, start, delimiter, line_ending, preamble, column_order, change_case, decimal_mark, slash, padding
):
    numbers = [start / 1000, 100.5, 30, -4.25, 10, 20]
    cells = [
        f"clips{slash}a.mp4",
        label,
        *(str(number).replace(".", decimal_mark) for number in numbers),
        change_case("true"),
    ]
    text = io.StringIO()
    for row in (change_case(HEADER).split(","), [""] * 9, cells):
        csv.writer(text, delimiter=delimiter, lineterminator=line_ending).writerow(
            padding + row[index] + padding for index in column_order
        )
    expected = Example(directory / "clips/a.mp4", label, *numbers[:2], Box(*numbers[2:]), True)
    assert read_label_text(directory, preamble + text.getvalue()) == [expected]


def test_only_file_and_label_are_required(directory):
    (example,) = read_label_text(directory, "file,label,notes\n\na.mp4,wave,a bit fast\n")
    assert example == Example(directory / "a.mp4", "wave")
    assert example.location.endswith("labels.csv, line 3")


def test_unknown_column_is_ignored_when_header_is_complete(directory):
    assert read_label_text(directory, f"person,{HEADER}\nAda,a.mp4,wave\n") == [Example(directory / "a.mp4", "wave")]


def test_cyclic_values_of_one_label_must_not_conflict(directory):
    rows = "file,label,cyclic\na.mp4,wave,true\na.mp4,wave,\n"
    assert [example.cyclic for example in read_label_text(directory, rows)] == [True, None]
    with pytest.raises(InputError, match=r"line 4: .*both cyclic and not.*line 2"):
        read_label_text(directory, rows + "a.mp4,wave,false\n")


def test_labels_are_case_insensitive(directory):
    examples = read_label_text(directory, "file,label\na.mp4,Wave\na.mp4,wave\na.mp4,OK\n")
    assert [example.label for example in examples] == ["wave", "wave", "OK"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.mp4,wave", "cannot find b.mp4"),
        (",wave", "file is empty"),
        ("a.mp4", "label is empty"),
        ("a.mp4,None", "reserved"),
        ("a.mp4,wa\x1bve", "control character"),
        ('a.mp4,"wave\na.mp4,wave', "line break"),
        ("a.mp4,wave,2,1", "must be after start"),
        ("a.mp4,wave,-1,1", "negative"),
        ("a.mp4,wave,1", "missing: end"),
        ("a.mp4,wave,nan,1", "must be a number"),
        ("a.mp4,wave,0,1e999", "must be a number"),
        ("a.mp4,wave,0,1_0", "must be a number"),
        ('a.mp4,wave,0.5,"1,234"', "ambiguous"),
        ("a.mp4,wave,,,1,2", "missing: width, height"),
        ("a.mp4,wave,,,1,2,0,4", "above 0"),
        ("a.mp4,wave,,,,,,,maybe", "true, false or empty"),
        ("a.mp4,wave,,,,,,,,7", "under no column"),
    ],
)
def test_invalid_row_error_names_line(directory, row, message):
    with pytest.raises(InputError, match=f"labels.csv, line 4: .*{message}"):
        read_label_text(directory, f"{HEADER}\na.mp4,wave\n\n{row}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("file,label\n", "no rows"),
        ("file,label,cylic\na.mp4,wave,true", "'cylic' is not one of .*cyclic"),
        ("file,label,Label\na.mp4,a,b", "twice"),
        ("file,start\na.mp4,1", "lacks label"),
        ("file,label\n" + "".join(f"a.mp4,{index}\n" for index in range(257)), "line 258: .*limit of 256"),
        ("file,label\n" + "a.mp4,wave\n" * 100_001, "limit of 100,000 rows"),
    ],
    ids=["empty", "no rows", "misspelt", "twice", "lacking", "labels", "rows"],
)
def test_invalid_table_is_rejected(directory, text, message):
    with pytest.raises(InputError, match=message):
        read_label_text(directory, text)


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_labels(tmp_path / "labels.csv")


def test_non_utf8_file_is_rejected(tmp_path):
    (tmp_path / "labels.csv").write_text(HEADER, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_labels(tmp_path / "labels.csv")


def test_empty_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="one subdirectory per label"):
        read_labels(tmp_path)


def test_subdirectory_names_are_labels(tmp_path):
    for name in ("wave/10.mp4", "wave/2.mp4", "wave/notes.txt", "nod/take/1.png", ".git/a.mp4", "README"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    labeled_names = [(example.label, example.file.name) for example in read_labels(tmp_path)]
    assert labeled_names == [("nod", "take"), ("wave", "2.mp4"), ("wave", "10.mp4")]


def test_subdirectory_without_clips_is_rejected(tmp_path):
    (tmp_path / "squat").mkdir()
    with pytest.raises(InputError, match="squat contains no clips"):
        read_labels(tmp_path)


def test_real_label_file_is_read(data):
    examples = read_labels(data / "words/train_51.csv")
    assert (len(examples), len({example.label for example in examples})) == (3000, 51)


@pytest.mark.parametrize("name", ["back\\slash.mp4", "line\nbreak.mp4", "#1 [a], 50%?.mp4", "-a:b.mp4"])
def test_file_name_may_contain_any_character(directory, name):
    (directory / name).touch()
    [example] = read_label_text(directory, f'file,label\n"{name}",wave\n')
    assert example.file == directory / name


def test_accented_file_name_matches_decomposed_form(directory):
    path = directory / "cafe\N{COMBINING ACUTE ACCENT}.mp4"
    path.touch()
    [example] = read_label_text(directory, "file,label\ncaf\N{LATIN SMALL LETTER E WITH ACUTE}.mp4,wave\n")
    assert example.file == path


def test_title_with_several_cells_is_skipped(directory):
    examples = read_label_text(directory, "Recorded by Ada, 3 May\nfile;label\na.mp4;wave\n")
    assert examples == [Example(directory / "a.mp4", "wave")]


@FUZZ_SETTINGS
@given(generate_csv_bytes(HEADER, ["a.mp4", "wave", "0", "1.5", "3", "4", "5", "6", "true"]))
def test_fuzzed_file_gives_valid_examples_or_input_error(directory, data):
    (directory / "labels.csv").write_bytes(data)
    with limit_resources(), suppress(InputError):
        for example in read_labels(directory / "labels.csv"):
            assert example.file.exists()
            assert example.label == example.label.strip() != ""
            assert example.start is None or 0 <= example.start < example.end < math.inf


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\na.mp4,wave,0,{'1' * 90_000}x",
        f"{HEADER},{','.join(map(str, range(15_000)))}\n",
        f"{HEADER}\n{',' * 2_000_000}",
    ],
    ids=["long number", "many columns", "long line"],
)
def test_extreme_file_is_rejected_within_resource_limits(directory, text):
    with limit_resources(), pytest.raises(InputError):
        read_label_text(directory, text)


def test_interval_file_gives_times_of_clip(tmp_path):
    (tmp_path / "wave").mkdir()
    clip = tmp_path.resolve() / "wave" / "1.mp4"
    clip.touch()
    (tmp_path / "wave" / "1.mp4.csv").write_text("\ufeffStart;End;cyclic\r\n0,5;2;no\r\n3;4,25;\r\n")
    assert read_labels(tmp_path) == [Example(clip, "wave", 0.5, 2, cyclic=False), Example(clip, "wave", 3, 4.25)]
    (tmp_path / "wave" / "1.mp4.csv").write_text("start,end\n2,1\n")
    with pytest.raises(InputError, match=r"1\.mp4\.csv, line 2: .*must be after start"):
        read_labels(tmp_path)
