"""camera_node with live sources: an RTSP server, and a named pipe that blocks and disconnects like a V4L2 device."""

import os
import signal
from contextlib import suppress

import numpy as np
import pytest
from rcl_interfaces.srv import GetParameters
from rtsp_server import PASSWORD, serve_rtsp
from sensor_msgs.msg import Image
from videos import FRAME_RATE_HZ, encode_video

from flow_recognition.messages.timestamps import convert_stamp_to_ns
from flow_recognition.ros.inputs.camera_reader import CaptureTimeEstimator

FRAME_PERIOD_S = 0.04
FRAME_HEIGHT_PX = 16
PRELUDE = """
import av
from flow_recognition.frames import sources
sources._CAMERA_DEVICE_PREFIX = {prefix!r}
open_container = av.open
av.open = lambda device, **_options: open_container(device, format="yuv4mpegpipe")
"""


class FakeCamera:
    """A named pipe behind a symbolic link, like those in /dev/v4l/by-id."""

    def __init__(self, ros, directory):
        self.link = directory / "by-id"
        self._ros = ros
        self._device_prefix = f"{directory}/video"
        self._descriptor = None
        self._frame_bytes = b""
        ros.prelude = PRELUDE.format(prefix=self._device_prefix)

    def connect(self, device_index, width_px):
        device = f"{self._device_prefix}{device_index}"
        os.mkfifo(device)
        self.link.symlink_to(device)
        self._descriptor = os.open(self.link, os.O_RDWR | os.O_NONBLOCK)
        self._frame_bytes = b"FRAME\n" + bytes(width_px * FRAME_HEIGHT_PX)
        os.write(self._descriptor, f"YUV4MPEG2 W{width_px} H{FRAME_HEIGHT_PX} F25:1 Cmono\n".encode())

    def send_frames_until(self, condition):
        timer = self._ros.node.create_timer(FRAME_PERIOD_S, self._send_frame)
        self._ros.wait_until(condition)
        self._ros.node.destroy_timer(timer)

    def disconnect(self):
        self.link.resolve().unlink()
        self.link.unlink()
        os.close(self._descriptor)

    def _send_frame(self):
        with suppress(BlockingIOError):
            os.write(self._descriptor, self._frame_bytes)


@pytest.fixture
def camera(ros, tmp_path):
    camera = FakeCamera(ros, tmp_path)
    camera.connect(0, width_px=32)
    yield camera
    camera.disconnect()


def test_camera_is_reopened_after_disconnect(ros, camera):
    images = ros.collect_messages(Image, "image_raw")
    process = ros.start_node("camera_node", source=camera.link)
    camera.send_frames_until(lambda: len(images) > 3)
    camera.disconnect()
    status = ros.wait_for_diagnostics("camera_node", lambda status: "Lost" in status["summary"])
    assert str(camera.link) in status["summary"]

    camera.connect(1, width_px=48)
    camera.send_frames_until(lambda: images[-1].width == 48)
    stamps_ns = [convert_stamp_to_ns(image.header.stamp) for image in images]
    assert stamps_ns == sorted(set(stamps_ns))

    # A read that blocks must not delay the exit.
    ros.wait_for_diagnostics("camera_node", lambda status: status["summary"] == "No input")
    process.send_signal(signal.SIGINT)
    assert ros.wait_for_exit(process, timeout=2) == 0
    disconnect_line, reconnect_line = process.output.splitlines()
    assert "Lost the camera" in disconnect_line
    assert "is back" in reconnect_line


def test_device_without_frames_is_fatal(ros, camera, tmp_path):
    (tmp_path / "video7").write_text("no camera")
    process = ros.start_node("camera_node", source=tmp_path / "video7")
    assert ros.wait_for_exit(process) == 1
    [line] = process.output.splitlines()
    assert "cannot be opened" in line


def test_rtsp_stream_is_published_without_credentials(ros, tmp_path):
    h264_path = encode_video(tmp_path / "camera.h264", codec_options={"bf": "0"})
    images = ros.collect_messages(Image, "image_raw")
    with serve_rtsp(h264_path, FRAME_RATE_HZ) as url:
        process = ros.start_node("camera_node", source=url)
        ros.wait_until(lambda: images and "the stream stopped" in process.output)
        [parameter] = ros.call_service(GetParameters, "camera_node/get_parameters", names=["source"]).values
    assert (images[0].width, images[0].height) == (48, 32)
    assert parameter.string_value.startswith("rtsp://127.0.0.1:")
    assert PASSWORD not in process.output + parameter.string_value


@pytest.mark.parametrize("clock_ratio", [0.999, 1, 1.001])
def test_capture_time_estimator_removes_network_jitter(clock_ratio):
    capture_times_s = 100 + np.arange(3000) * FRAME_PERIOD_S
    delays_s = np.random.default_rng(0).uniform(0, 0.03, len(capture_times_s))
    delays_s[0] = 0
    arrivals_ns = np.rint((capture_times_s + delays_s) * 1e9).astype(int)
    frame_times_s = (capture_times_s - 100) * clock_ratio
    estimator = CaptureTimeEstimator()
    stamps_ns = np.array(list(map(estimator.estimate_stamp, frame_times_s, arrivals_ns)))
    assert (stamps_ns <= arrivals_ns).all()
    np.testing.assert_allclose(stamps_ns / 1e9, capture_times_s, rtol=0, atol=0.015)
    assert np.std(np.diff(stamps_ns)) < 0.1 * np.std(np.diff(arrivals_ns))
