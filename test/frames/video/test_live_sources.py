"""Live sources: an RTSP server on loopback, and a file in place of a V4L2 device."""

import socket
import struct
import traceback

import av
import numpy as np
import pytest
from rtsp_server import PASSWORD, serve_rtsp
from videos import FRAME_RATE_HZ, NOISE_IMAGES, encode_video

from flow_recognition.errors import InputError
from flow_recognition.frames.sources import is_live_source, open_source
from flow_recognition.frames.urls import redact_credentials
from flow_recognition.frames.video import live_sources
from flow_recognition.frames.video.live_sources import V4l2Source
from flow_recognition.frames.video.stream_decoder import StreamDecoder
from flow_recognition.settings import SourceSettings

VIDIOC_G_FMT = 0xC0D05604  # On 64-bit Linux.
VIDIOC_G_PARM = 0xC0CC5615


@pytest.fixture(scope="module")
def h264_path(tmp_path_factory):
    """60 frames with a keyframe every 10."""
    path = tmp_path_factory.mktemp("rtsp") / "camera.h264"
    options = {"g": "10", "bf": "0", "sc_threshold": "0"}
    return encode_video(path, np.concatenate([NOISE_IMAGES] * 3), codec_options=options)


def read_until_error(source):
    """Return the frames of a live source and the error that ends it."""
    frames = []
    with pytest.raises(InputError) as raised:
        frames.extend(source)
    return frames, raised.value


@pytest.mark.parametrize(("first_sent_index", "first_decoded_index"), [(0, 0), (4, 10)])
def test_rtsp_frames_match_the_file(h264_path, caplog, first_sent_index, first_decoded_index):
    expected_images = [frame.image for frame in open_source(h264_path)][first_decoded_index:]
    with serve_rtsp(h264_path, FRAME_RATE_HZ, first_frame_index=first_sent_index) as url:
        source = open_source(url)
        frames, error = read_until_error(source)
    assert source.live
    assert is_live_source(url)
    np.testing.assert_array_equal([frame.image for frame in frames], expected_images)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(len(frames)) / FRAME_RATE_HZ)
    assert f"the stream stopped after {len(frames)} frames" in str(error)
    assert caplog.text == ""


def test_rtsp_stall_raises_after_timeout(h264_path):
    with serve_rtsp(h264_path, FRAME_RATE_HZ, stalls=True) as url:
        frames, error = read_until_error(open_source(url, SourceSettings(rtsp_timeout=0.5)))
    assert len(frames) > 50
    assert "no data within rtsp_timeout (0.5 s)" in str(error)
    assert PASSWORD not in "".join(traceback.format_exception(error))


def test_rtsp_unresponsive_server_raises_after_timeout():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"RTSP://127.0.0.1:{server.getsockname()[1]}"
        _, error = read_until_error(open_source(url, SourceSettings(rtsp_timeout=0.2)))
    assert "cannot be opened: no data within rtsp_timeout" in str(error)


def test_rtsp_rejected_password_is_not_shown(h264_path, capfd):
    with serve_rtsp(h264_path, FRAME_RATE_HZ) as url:
        source = open_source(url.replace(PASSWORD, PASSWORD + "x"))
        _, error = read_until_error(source)
    assert "401 Unauthorized" in str(error)
    assert PASSWORD not in source.name + "".join(traceback.format_exception(error))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rtsp://user:p@ss/w?rd@camera.invalid:554/live", "rtsp://camera.invalid:554/live"),
        (
            "rtsp://camera.invalid/live?channel=1&Password=a@b&x=2",
            "rtsp://camera.invalid/live?channel=1&Password=***&x=2",
        ),
        ("rtsp://user:key=1@camera.invalid/live", "rtsp://camera.invalid/live"),
        ("clips/me@home password=1.mp4", "clips/me@home password=1.mp4"),
    ],
)
def test_redact_credentials_removes_secrets_only_from_urls(name, expected):
    assert redact_credentials(name) == expected


@pytest.fixture
def webcam(tmp_path, monkeypatch):
    """Return the path of a file that reports MJPEG at 48x32 and 20 Hz, and the options that it is opened with."""
    path = encode_video(tmp_path / "video0", codec="mjpeg", muxer="avi", pixel_format="yuvj420p")
    responses = {
        VIDIOC_G_FMT: struct.pack("I4xII4s", 1, 48, 32, b"MJPG").ljust(208, b"\0"),
        VIDIOC_G_PARM: struct.pack("5I", 1, 0x1000, 0, 1, FRAME_RATE_HZ).ljust(204, b"\0"),
    }
    opened_options = {}
    open_container = av.open

    def open_device(device, format, container_options):
        opened_options.update(container_options)
        return open_container(device)

    monkeypatch.setattr(live_sources.fcntl, "ioctl", lambda _descriptor, request, _buffer: responses[request])
    monkeypatch.setattr(av, "open", open_device)
    return str(path), opened_options


def test_v4l2_keeps_current_mode(webcam, caplog):
    device, opened_options = webcam
    frames, error = read_until_error(V4l2Source("front", device))
    assert opened_options == {"input_format": "mjpeg", "video_size": "48x32", "framerate": "20/1"}
    assert len(frames) == 20
    assert str(error) == "front: the camera stopped after 20 frames"
    assert caplog.text == ""


def test_v4l2_requests_chosen_mode_and_reports_substitute(webcam, caplog):
    device, opened_options = webcam
    settings = SourceSettings(camera_format="yuyv422", camera_size="640x480", camera_rate=30)
    read_until_error(V4l2Source("front", device, settings))
    assert opened_options == {"input_format": "yuyv422", "video_size": "640x480", "framerate": "30"}
    assert "delivers mjpeg 48x32 at 20 Hz" in caplog.text


def test_v4l2_rejects_file_that_is_not_a_camera(tmp_path, capfd):
    (tmp_path / "device").touch()
    with pytest.raises(InputError, match="front: the camera cannot be opened"):
        list(V4l2Source("front", str(tmp_path / "device")))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("settings", [{"camera_size": "640"}, {"camera_size": "0x0"}, {"stream_rate": 1e-9}])
def test_invalid_source_settings_are_rejected(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        SourceSettings(**settings)


def test_live_decoder_skips_empty_and_corrupt_packets(tmp_path):
    with av.open(encode_video(tmp_path / "clip.avi", codec="mjpeg", pixel_format="yuvj420p")) as container:
        stream = container.streams.video[0]
        packets = list(container.demux(stream))
        packets[0] = av.Packet()
        packets[5] = av.Packet()
        packets[7] = av.Packet(bytes(100))
        packets[9].is_corrupt = True
        frames = list(StreamDecoder(V4l2Source("front", container.name), stream).decode_packets(packets))
    expected_times = [(index - 1) / FRAME_RATE_HZ for index in range(20) if index not in (0, 5, 7, 9)]
    assert [frame.time for frame in frames] == pytest.approx(expected_times)


def test_live_decoder_fails_when_all_packets_are_empty(h264_path):
    with av.open(h264_path) as container:
        decoder = StreamDecoder(V4l2Source("front", container.name), container.streams.video[0])
        with pytest.raises(InputError, match="600 consecutive packets"):
            list(decoder.decode_packets(iter(av.Packet, None)))
