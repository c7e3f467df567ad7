"""The `detect` command."""

import os
import pty
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import asdict
from itertools import islice

import cv2
import numpy as np
import pytest
from command_line import (
    build_command,
    invoke_command,
    invoke_expecting_error,
    invoke_with_exit_code,
    make_file_size_limiter,
    parse_json_lines,
    run_expecting_error,
    run_expecting_success,
)
from rtsp_server import PASSWORD, USER, serve_rtsp
from videos import encode_video

from flow_recognition import TrackerSettings, detect, load_model, open_source, read_prior
from flow_recognition.common.archive import save_archive
from flow_recognition.events.model.serialization import KIND, VERSION

JSON_KEYS = ["source", "label", "start", "end", "x", "y", "width", "height", "probability", "track"]


def serialize_events(source, events):
    records = []
    for event in events:
        box = asdict(event.box).values()
        values = (str(source), event.label, event.start, event.end, *box, event.probability, event.track)
        records.append(dict(zip(JSON_KEYS, values, strict=True)))
    return records


def list_frame_times_and_sizes(video):
    return [(frame.time, frame.size) for frame in open_source(video)]


def run_with_stderr_on_terminal(*arguments):
    """Run the executable, and return its piped standard output and what it wrote to a pseudoterminal."""
    master_fd, slave_fd = pty.openpty()
    terminal_output = b""
    command = build_command(*arguments)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=slave_fd, env={"TERM": "xterm"}) as process:
        os.close(slave_fd)
        with suppress(OSError), os.fdopen(master_fd, "rb", 0) as terminal:  # Reading ends with EIO.
            while chunk := terminal.read(4096):
                terminal_output += chunk
        return process.stdout.read(), terminal_output.decode()


def test_json_matches_api_and_tracker_is_reset_per_source(demo_model, wave_clip):
    relative_name = f"./{wave_clip.name}"
    arguments = ("detect", demo_model, relative_name, wave_clip, "--json", "--seed", 7)
    records = parse_json_lines(run_expecting_success(*arguments, cwd=wave_clip.parent))
    events = list(detect(load_model(demo_model), wave_clip, TrackerSettings(seed=7)))
    assert [event.label for event in events] == ["wave"]
    assert records == serialize_events(relative_name, events) + serialize_events(wave_clip, events)
    assert list(records[0]) == JSON_KEYS


def test_prior_option_reaches_tracker(demo_model, wave_clip, tmp_path):
    model = load_model(demo_model)
    (event_without_prior,) = detect(model, wave_clip)
    box = ",".join(f"{value:.0f}" for value in asdict(event_without_prior.box).values())
    prior_file = tmp_path / "prior.csv"
    prior_file.write_text("time,x,y,width,height\n" + "".join(f"{index / 4},{box}\n" for index in range(30)))
    expected_events = list(detect(model, wave_clip, prior=read_prior(prior_file).for_source(wave_clip)))
    assert expected_events != [event_without_prior]
    output = invoke_command("detect", demo_model, wave_clip, "--json", "--prior", prior_file)
    assert parse_json_lines(output) == serialize_events(wave_clip, expected_events)


def test_starts_option_and_prior_ids_add_status_and_person(demo_model, wave_clip, tmp_path):
    (event,) = detect(load_model(demo_model), wave_clip)
    box = ",".join(f"{value:.0f}" for value in asdict(event.box).values())
    prior_file = tmp_path / "prior.csv"
    prior_file.write_text("id,time,x,y,width,height\n" + "".join(f"7,{index / 4},{box}\n" for index in range(30)))
    output = invoke_command("detect", demo_model, wave_clip, "--json", "--starts", "--prior", prior_file)
    start, completion = parse_json_lines(output)
    assert completion == serialize_events(wave_clip, [event])[0] | {"status": "completed", "person": "7"}
    assert [start[key] for key in ("status", "label", "track", "person")] == ["started", "wave", event.track, "7"]
    assert event.start < start["time"] < event.end


def test_unknown_label_is_rejected_before_sources_are_read(demo_model):
    message = invoke_expecting_error("detect", demo_model, "missing.mp4", "--enabled-labels", "wvae")
    assert "enabled_labels has the unknown label 'wvae'; the model has raise_arms" in message


def test_table_escapes_labels_and_file_names(rename_wave_label, wave_clip, tmp_path):
    label = r"[red]$\x{$ :smile:"
    clip = shutil.copy(wave_clip, tmp_path / "\x1b[2J$^$.mp4")
    table = invoke_command("detect", rename_wave_label(label), clip, "--plot", tmp_path / "plot.png")
    source, headings, row = table.splitlines()
    assert source.endswith(r"\x1b[2J$^$.mp4")
    assert headings.split() == JSON_KEYS[1:]
    assert row.strip().startswith(label)
    assert len(row) == len(headings) <= 80
    assert cv2.imread(str(tmp_path / "plot.png")).std() > 10


def test_progress_bar_and_warning_share_terminal_and_stay_out_of_json(demo_model, wave_clip, tmp_path):
    images = np.zeros((10, 48, 64, 3), np.uint8)
    low_rate_clip = encode_video(tmp_path / "low_rate.mp4", images, rate_hz=2)
    arguments = ("detect", demo_model, low_rate_clip, wave_clip, "--json")
    output, terminal_output = run_with_stderr_on_terminal(*arguments)
    assert [record["label"] for record in parse_json_lines(output)] == ["wave"]
    assert wave_clip.name in terminal_output
    # The bar's line is erased first, and the warning is one line.
    assert re.search(
        r"\r\x1b\[2Kwarning: the frame rate of 2.0 Hz [^\r\n\x1b]* raise the frame rate\r\n", terminal_output
    )


def test_rtsp_credentials_reach_no_output(demo_model, wave_clip, tmp_path):
    frames = list(open_source(wave_clip))
    rate_hz = round(1 / frames[1].time)
    images = [frame.image for frame in frames]
    images += images[-1:] * 500  # The stream must outlast the detection of the wave.
    codec_options = {"preset": "ultrafast", "tune": "zerolatency"}
    stream_file = tmp_path / "stream.h264"
    encode_video(stream_file, images, codec_options=codec_options, image_format="gray", rate_hz=rate_hz)
    output_directory = tmp_path / "out"
    with serve_rtsp(stream_file, rate_hz, stalls=True) as url:
        source = f"{url}?password={PASSWORD}"
        command = build_command("detect", demo_model, source, "--json", "--overlay", output_directory)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            output = process.stdout.readline()
            process.send_signal(signal.SIGINT)
            output += process.stdout.read()
    assert process.returncode == 0, output
    assert PASSWORD not in output
    (record,) = parse_json_lines(output)
    assert record["source"] == url.replace(f"{USER}:{PASSWORD}@", "") + "?password=***"
    (overlay,) = output_directory.iterdir()
    assert PASSWORD not in overlay.name
    assert PASSWORD.encode() not in overlay.read_bytes()


def test_bad_sources_print_one_error_each_and_keep_old_outputs(demo_model, wave_clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip_bytes = wave_clip.read_bytes()
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "truncated.mp4").write_bytes(clip_bytes[: len(clip_bytes) // 2])
    (tmp_path / "text.mp4").write_text("not a video\n" * 99)
    bad_sources = ["missing.mp4", "empty.mp4", "truncated.mp4", "text.mp4"]
    directory = tmp_path / "out"
    directory.mkdir()
    for name in bad_sources:
        for suffix in (".overlay.mp4", ".plot.png"):
            (directory / name.replace(".mp4", suffix)).write_text("old")
    old_outputs = set(directory.iterdir())

    options = ("--json", "--overlay", directory, "--plot", directory, "--overwrite")
    result = invoke_with_exit_code(1, "detect", demo_model, *bad_sources, wave_clip, *options)

    assert [line.split(": ")[:2] for line in result.stderr.splitlines()] == [["error", name] for name in bad_sources]
    assert [record["source"] for record in parse_json_lines(result.stdout)] == [str(wave_clip)]
    assert all(file.read_text() == "old" for file in old_outputs)
    overlay = directory / "wave_1.overlay.mp4"
    assert set(directory.iterdir()) == {*old_outputs, overlay, directory / "wave_1.plot.png"}
    assert list_frame_times_and_sizes(overlay) == list_frame_times_and_sizes(wave_clip)


def test_source_that_fails_midway_keeps_old_outputs(demo_model, wave_clip, tmp_path):
    image_directory = tmp_path / "frames"
    image_directory.mkdir()
    for index, frame in enumerate(islice(open_source(wave_clip), 9)):
        cv2.imwrite(str(image_directory / f"{index}.png"), frame.image)
    cv2.imwrite(str(image_directory / "9.png"), frame.image[:16])
    overlay = tmp_path / "overlay.mp4"
    overlay.write_text("old")
    options = ("--overlay", overlay, "--plot", tmp_path / "plot.png", "--overwrite")
    result = invoke_with_exit_code(1, "detect", demo_model, image_directory, *options)
    assert "size" in result.stderr
    assert overlay.read_text() == "old"
    assert set(tmp_path.iterdir()) == {image_directory, overlay}


@pytest.mark.parametrize(("option", "name"), [("--overlay", "overlay.mp4"), ("--plot", "plot.png")])
def test_full_disk_prints_one_error_and_keeps_old_output(demo_model, wave_clip, tmp_path, option, name):
    output_file = tmp_path / name
    invoke_command("detect", demo_model, wave_clip, option, output_file)  # Also writes the caches, before the limit.
    old_bytes = output_file.read_bytes()
    arguments = ("detect", demo_model, wave_clip, "--json", "--threshold", 1, option, output_file)
    assert f"{name}: cannot be written" in run_expecting_error(*arguments, preexec_fn=make_file_size_limiter(4096))
    assert output_file.read_bytes() == old_bytes
    assert list(tmp_path.iterdir()) == [output_file]


@pytest.mark.parametrize(
    ("name", "expected_cause"),
    [("missing.npz", "No such file"), ("damaged.npz", "is damaged"), ("newer.npz", "upgrade")],
)
def test_detect_rejects_unusable_model(demo_model, wave_clip, tmp_path, name, expected_cause):
    (tmp_path / "damaged.npz").write_bytes(demo_model.read_bytes()[:-200])
    save_archive(tmp_path / "newer.npz", KIND, VERSION + 1, {}, {})
    message = invoke_expecting_error("detect", tmp_path / name, wave_clip)
    assert name in message
    assert expected_cause in message


def test_detect_reads_unusual_recordings(demo_model, data, tmp_path):
    files = sorted(file for file in (data / "awkward").rglob("*") if file.is_file())
    two_topic_bags = [file for file in files if file.stem == "tiny"]
    other_files = [file for file in files if file not in two_topic_bags]
    options = ("--overlay", tmp_path, "--plot", tmp_path)
    assert "/dvs1/image_raw" in invoke_with_exit_code(1, "detect", demo_model, two_topic_bags[0]).stderr
    output = invoke_command("detect", demo_model, *two_topic_bags, "--topic", "/dvs/image_raw", *options)
    output += invoke_command("detect", demo_model, *other_files, *options)
    assert all(str(file) in output for file in files)
    assert len(list(tmp_path.iterdir())) == 2 * len(files)
