"""The `--bag` option, and the `camera_info` of an input bag."""

import pytest
import yaml
from bags import RECEIVE_DELAY_NS, START_STAMP_NS, read_bag_messages, write_camera_bag
from command_line import invoke_command, invoke_with_exit_code, parse_json_lines
from mcap.reader import make_reader

from flow_recognition import Optics, load_object_model, open_source, recognize
from flow_recognition.messages.detections import read_events
from flow_recognition.messages.timestamps import StampConverter, convert_stamp_to_ns


def assert_bag_matches_record(bag, record, expected_headers):
    """Check a result bag against a JSON `record`, and against the receive time, stamp and frame ID of every frame."""
    messages = read_bag_messages(bag)
    posteriors = messages["/events/posterior"]
    headers = [
        (receive_time_ns, convert_stamp_to_ns(message.header.stamp), message.header.frame_id)
        for receive_time_ns, message in posteriors
    ]
    assert headers == expected_headers

    stamp_converter = StampConverter()
    _, first_posterior = posteriors[0]
    stamp_converter.to_seconds(first_posterior.header.stamp)  # The first stamp defines time zero.
    ((_, events_message),) = messages["/events"]
    (event,) = read_events(events_message, stamp_converter)
    assert event.label == record["label"]
    assert (event.start, event.end) == pytest.approx((max(record["start"], 0), record["end"]), abs=1e-3)
    for topic in ("/particles", "/events/plane"):
        _, last_cloud = messages[topic][-1]
        assert last_cloud.width == 0


def test_detect_writes_one_synchronized_bag_per_readable_source(demo_model, wave_clip, tmp_path):
    input_bag = write_camera_bag(tmp_path / "run", open_source(wave_clip))
    unreadable_clip = tmp_path / "text.mp4"
    unreadable_clip.write_text("not a video\n" * 99)
    directory = tmp_path / "out"
    sources = (input_bag, wave_clip, unreadable_clip)

    result = invoke_with_exit_code(1, "detect", demo_model, *sources, "--json", "--bag", directory)

    assert sorted(path.name for path in directory.iterdir()) == ["run.results", "wave_1.results"]
    bag_record, video_record = parse_json_lines(result.stdout)
    images = read_bag_messages(input_bag)["/eye/image_raw"]
    stamps_ns = [convert_stamp_to_ns(image.header.stamp) for _, image in images]
    bag_headers = [(stamp_ns + RECEIVE_DELAY_NS, stamp_ns, "eye") for stamp_ns in stamps_ns]
    video_headers = [(stamp_ns - START_STAMP_NS, stamp_ns - START_STAMP_NS, "camera") for stamp_ns in stamps_ns]
    assert_bag_matches_record(directory / "run.results", bag_record, bag_headers)
    assert_bag_matches_record(directory / "wave_1.results", video_record, video_headers)

    metadata = yaml.safe_load((directory / "run.results/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert metadata["version"] == 9
    assert metadata["relative_file_paths"] == ["run.results.mcap"]
    topics = [entry["topic_metadata"] for entry in metadata["topics_with_message_count"]]
    (static_transforms,) = [topic for topic in topics if topic["name"] == "/tf_static"]
    assert [profile["durability"] for profile in static_transforms["offered_qos_profiles"]] == ["transient_local"]


def test_recognize_reads_fov_from_bag_unless_given(object_model, object_clips, tmp_path):
    input_bag = write_camera_bag(tmp_path / "run", open_source(object_clips["bottle"]), fov=30)
    result_bag = tmp_path / "out.mcap"
    arguments = ("recognize", object_model, input_bag, "--json", "--distance", 0.9)

    result = invoke_with_exit_code(0, *arguments, "--bag", result_bag)
    records = parse_json_lines(result.stdout + invoke_command(*arguments, "--fov", 60))

    assert "without --fov" not in result.stderr
    assert records[0] != records[1]
    for record, fov in zip(records, (30, 60), strict=True):
        expected_answer = recognize(load_object_model(object_model), input_bag, Optics(fov, 0.9))
        assert record["label"] == expected_answer.label
        assert record["probability"] == pytest.approx(expected_answer.probability)
        assert record["frames"] == expected_answer.frames
    with result_bag.open("rb") as file:  # The reference MCAP reader is independent of the writer's library.
        posteriors = list(make_reader(file, validate_crcs=True).iter_messages(topics=["/objects/posterior"]))
    assert records[0]["frames"] < len(posteriors) == open_source(input_bag).length
