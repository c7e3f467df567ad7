from itertools import chain, islice

import numpy as np
import pytest
from bags import write_camera_bag
from hands import (
    make_circle_script,
    make_corner_script,
    make_exit_script,
    make_lift_script,
    make_rest_script,
    render_hand_frames,
    write_hand_clip,
)

from flow_recognition import (
    Frame,
    InputError,
    RecordingSettings,
    TrainingSettings,
    open_source,
    read_labels,
    record,
    train,
)
from flow_recognition.sim.people.demo_clips import write_clip

NO_COUNTDOWN = RecordingSettings(countdown=0)


def get_span_times(recording):
    return np.array([(span.start, span.end) for span in recording.spans])


def assert_spans_close(recording, expected_times, tolerance_s=0.2):
    assert get_span_times(recording) == pytest.approx(np.array(expected_times), abs=tolerance_s)


def repeat_span(start, end, period_s, count):
    return [(start + period_s * index, end + period_s * index) for index in range(count)]


@pytest.fixture(scope="module")
def held_lifts(tmp_path_factory):
    """A recording of three lifts whose holds are longer than the pauses, followed by an unrelated motion."""
    directory = tmp_path_factory.mktemp("held_lifts")
    script = (
        make_rest_script(0.5)
        + make_lift_script(2)
        + make_rest_script(0.4)
        + make_lift_script(1.6, 0.6)
        + make_rest_script(0.3)
        + make_lift_script(1.8, 0.4)
        + make_rest_script(0.5)
        + make_exit_script()
    )
    return record("lift", write_hand_clip(directory / "source.mp4", script), directory / "data_set")


@pytest.fixture
def two_lifts_clip(tmp_path):
    return write_hand_clip(
        tmp_path / "source.mp4", make_rest_script(0.4) + (make_lift_script() + make_rest_script(0.6)) * 2
    )


def test_record_does_not_split_instance_at_hold(held_lifts):
    assert_spans_close(held_lifts, [(0.5, 3.5), (3.9, 6.7), (7.0, 9.6)])


def test_record_writes_trainable_data_set(held_lifts):
    examples = read_labels(held_lifts.takes[0].file.parents[1])
    assert examples == held_lifts.takes
    training = train(examples, TrainingSettings(likelihood="brightness"))
    (motion,) = training.model.motions
    assert motion.example_count == 3
    assert not motion.cyclic
    assert motion.duration == pytest.approx(2.8, abs=0.2)


@pytest.mark.parametrize("count", [1, 2, 6])
def test_record_finds_unexpected_repetition_count(tmp_path, count):
    clip_path = write_hand_clip(
        tmp_path / "source.mp4", make_rest_script(0.4) + (make_corner_script() + make_rest_script(0.8)) * count
    )
    recording = record("corner", clip_path, tmp_path / "data_set")
    assert_spans_close(recording, repeat_span(0.4, 1.8, 2.2, count))


def test_record_groups_double_gestures_by_pause_duration(tmp_path):
    script = (
        make_rest_script(0.4)
        + (make_lift_script() + make_rest_script(0.2) + make_lift_script() + make_rest_script(1.5)) * 3
    )
    bag_path = write_camera_bag(tmp_path / "bag", render_hand_frames(script))
    recording = record("twice", bag_path, tmp_path / "data_set")
    assert_spans_close(recording, repeat_span(0.4, 2.6, 3.7, 3))


@pytest.mark.parametrize(
    "cycles", [make_circle_script(9), make_lift_script() * 9], ids=["constant_speed", "oscillating"]
)
def test_record_splits_continuous_cycles_into_cyclic_clips(tmp_path, cycles):
    clip_path = write_hand_clip(tmp_path / "source.mp4", make_rest_script(0.5) + cycles + make_exit_script())
    recording = record("stir", clip_path, tmp_path / "data_set")
    assert [example.cyclic for example in recording.takes] == [True] * 3
    assert recording.spans[0].start == pytest.approx(0.5, abs=0.5)
    assert recording.spans[-1].end == pytest.approx(9.5, abs=0.5)


def test_record_separates_consecutive_real_gestures(data, tmp_path):
    """The hold in each gesture is longer than the pause after it."""
    rate_hz = 15
    clips = [list(open_source(data / f"gestures/clips/PS7A3P2T{number}.avi"))[::2] for number in (1, 2, 3)]
    frames = (Frame(frame.image[::3, ::3].copy(), index / rate_hz) for index, frame in enumerate(chain(*clips)))
    write_clip(tmp_path / "source.mp4", frames)
    boundaries = np.cumsum([0, *map(len, clips)]) / rate_hz
    recording = record("forward", tmp_path / "source.mp4", tmp_path / "data_set")
    assert_spans_close(recording, np.column_stack([boundaries[:-1], boundaries[1:]]), tolerance_s=0.4)


def test_record_saves_real_walking_crossings_as_cyclic_clips(data, tmp_path):
    frames = open_source(data / "actions/test/person20_walking_d3_uncomp.avi")
    write_clip(tmp_path / "source.mp4", islice(frames, 190))
    recording = record("walking", tmp_path / "source.mp4", tmp_path / "data_set")
    assert [example.cyclic for example in recording.takes] == [True] * 2
    assert_spans_close(recording, [(0, 3.2), (4.16, 7.2)], tolerance_s=0.6)


def test_record_captures_live_source_from_countdown_to_last_repetition(tmp_path):
    frames = render_hand_frames(
        make_corner_script()
        + make_rest_script(1.1)
        + (make_lift_script(0.3) + make_rest_script(0.8)) * 3
        + make_rest_script(20)
    )
    status_lines = []
    recording = record("lift", frames, tmp_path, RecordingSettings(countdown=2), tell=status_lines.append)
    assert status_lines[:3] == ["2...", "1...", "Go."]
    assert "Seen 3 of 3." in status_lines
    assert_spans_close(recording, repeat_span(1.0, 2.3, 2.1, 3))
    assert next(frames).time < 16
    assert recording.source_path.exists()
    assert read_labels(tmp_path) == recording.takes


@pytest.mark.parametrize("error", [KeyboardInterrupt(), InputError("the camera stopped sending frames")])
def test_record_keeps_repetitions_after_interruption(tmp_path, error):
    def generate_frames():
        yield from render_hand_frames(
            make_rest_script(0.5) + (make_lift_script() + make_rest_script(0.8)) * 2 + make_exit_script()
        )
        raise error

    recording = record("lift", generate_frames(), tmp_path, NO_COUNTDOWN)
    assert_spans_close(recording, [(0.5, 1.5), (2.3, 3.3)])


def test_record_appends_without_changing_existing_files(tmp_path, two_lifts_clip):
    record("Lift", two_lifts_clip, tmp_path / "data_set")
    label_directory = tmp_path / "data_set" / "Lift"
    (label_directory / "001.mp4").unlink()
    (label_directory / "007.avi").write_bytes(two_lifts_clip.read_bytes())
    original_contents = {path: path.read_bytes() for path in label_directory.iterdir()}
    recording = record("lift", two_lifts_clip, tmp_path / "data_set")
    assert [example.file for example in recording.takes] == [label_directory / "008.mp4", label_directory / "009.mp4"]
    assert {path: path.read_bytes() for path in original_contents} == original_contents


def test_record_rejects_kind_that_conflicts_with_existing_clips(tmp_path, two_lifts_clip):
    record("lift", two_lifts_clip, tmp_path / "data_set")
    with pytest.raises(InputError, match="existing clips are one-shot"):
        record("lift", two_lifts_clip, tmp_path / "data_set", RecordingSettings(kind="cyclic"))


def test_failed_record_creates_no_label_directory(tmp_path):
    with pytest.raises(InputError, match="no motion was detected"):
        record("lift", render_hand_frames(make_rest_script(1)), tmp_path, NO_COUNTDOWN)
    with pytest.raises(InputError, match="ended during the countdown"):
        record("lift", islice(render_hand_frames(make_lift_script()), 3), tmp_path)
    relative_paths = [str(path.relative_to(tmp_path)) for path in sorted(tmp_path.rglob("*"))]
    assert relative_paths == [".uncut", ".uncut/lift", ".uncut/lift/001.mp4"]


def test_record_rejects_source_over_duration_limit(tmp_path):
    clip_path = write_hand_clip(tmp_path / "source.mp4", make_rest_script(130), rate=0.2)
    with pytest.raises(InputError, match="limit of 120 s"):
        record("lift", clip_path, tmp_path)


@pytest.mark.parametrize(
    "label", ["", ".", "..", "../up", "/tmp", "a\\b", ".hid", "__MACOSX", " a", "a.", "a:b", "a\nb", "None", "語" * 90]
)
def test_record_rejects_invalid_label_before_writing(tmp_path, label):
    with pytest.raises(InputError, match="label"):
        record(label, render_hand_frames(make_lift_script()), tmp_path / "data_set", NO_COUNTDOWN)
    assert not list(tmp_path.iterdir())


def test_record_rejects_label_directory_that_cannot_be_examined(tmp_path):
    (tmp_path / "lift").symlink_to("lift")
    with pytest.raises(InputError, match="lift: cannot be written"):
        record("lift", render_hand_frames(make_lift_script()), tmp_path, NO_COUNTDOWN)
