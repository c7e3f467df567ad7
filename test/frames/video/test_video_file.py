"""Video files and raw video streams."""

import os

import av
import cv2
import numpy as np
import pytest
from videos import FRAME_RATE_HZ, NOISE_IMAGES, encode_video

from flow_recognition.errors import InputError
from flow_recognition.frames.sources import is_recording_path, open_source
from flow_recognition.settings import SourceSettings

FRAME_TIMES_S = np.arange(len(NOISE_IMAGES)) / FRAME_RATE_HZ
MJPEG = {"codec": "mjpeg", "pixel_format": "yuvj420p"}
SHORT_GOP = {"g": "5"}

FINALIZED_FILES = [
    ("clip.avi", {"codec": "mpeg4"}),
    ("clip.avi", {}),
    ("clip.mp4", {}),
    ("clip.mp4", {"muxer_options": {"movflags": "faststart"}}),
    ("clip.mkv", {}),
    ("clip.webm", {"codec": "libvpx"}),
]
INCREMENTAL_FILES = [
    ("clip.mp4", {"muxer_options": {"movflags": "frag_keyframe+empty_moov"}, "codec_options": SHORT_GOP}),
    ("clip.mkv", {"muxer_options": {"live": "1"}}),
    ("clip.flv", {"codec": "flv"}),
    ("clip.ivf", {"codec": "libvpx"}),
    ("clip.ts", {}),
    ("clip.h264", {}),
]
OTHER_FILES = [
    ("clip.h265", {"codec": "libx265"}),
    ("clip.m4v", {"codec": "mpeg4", "muxer": "m4v"}),
    ("clip.y4m", {"codec": "rawvideo"}),
    ("clip.nut", {"codec": "ffv1"}),
    ("clip.mjpg", {**MJPEG, "muxer": "avi"}),
    ("wrapped.ts", {"first_pts": 2**33 * FRAME_RATE_HZ // 90_000 - 10}),
]
UNTIMED_STREAMS = [
    ("clip.mjpeg", MJPEG),
    ("clip.bin", {**MJPEG, "muxer": "mjpeg"}),
    ("http.mjpg", {**MJPEG, "muxer": "mpjpeg"}),
    ("clip.hevc", {"codec": "libx265", "codec_options": {"x265-params": "vui-timing-info=0"}}),
    ("clip.pgms", {"codec": "pgm", "muxer": "image2pipe", "pixel_format": "gray"}),
]


def read_times(path, **settings):
    return [frame.time for frame in open_source(path, SourceSettings(**settings))]


def read_images(path):
    return np.array([frame.image for frame in open_source(path)])


def encode_jpegs():
    return [cv2.imencode(".jpg", image)[1].tobytes() for image in NOISE_IMAGES]


@pytest.mark.parametrize(("name", "encoding"), FINALIZED_FILES + INCREMENTAL_FILES + OTHER_FILES)
def test_times_start_at_zero_on_every_pass(tmp_path, caplog, name, encoding):
    path = encode_video(tmp_path / name, **encoding)
    source = open_source(path)
    assert is_recording_path(path)
    assert not source.live
    for _ in range(2):
        assert [frame.time for frame in source] == pytest.approx(FRAME_TIMES_S)
    assert caplog.text == ""


@pytest.mark.parametrize(("name", "codec"), [("clip.mxf", "mpeg2video"), ("clip.dv", "dvvideo")])
def test_broadcast_formats_are_read(tmp_path, name, codec):
    path = encode_video(tmp_path / name, np.zeros((3, 576, 720, 3), np.uint8), codec, rate_hz=25)
    assert read_times(path) == pytest.approx([0, 0.04, 0.08])


@pytest.mark.parametrize(("name", "encoding"), UNTIMED_STREAMS)
def test_untimed_stream_states_assumed_rate(tmp_path, caplog, name, encoding):
    path = encode_video(tmp_path / name, **encoding)
    assert read_times(path) == pytest.approx(np.arange(20) / 25)
    assert "25 Hz is assumed; set stream_rate" in caplog.text


@pytest.mark.parametrize(("name", "encoding"), [*UNTIMED_STREAMS, ("clip.h264", {})])
def test_stream_rate_times_raw_stream(tmp_path, caplog, name, encoding):
    path = encode_video(tmp_path / name, **encoding)
    assert read_times(path, stream_rate=8) == pytest.approx(np.arange(20) / 8)
    assert caplog.text == ""


def test_stream_rate_does_not_override_container_timestamps(tmp_path):
    assert read_times(encode_video(tmp_path / "clip.mp4"), stream_rate=8) == pytest.approx(FRAME_TIMES_S)


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_transport_stream_may_start_between_keyframes(tmp_path, caplog, codec):
    path = encode_video(tmp_path / "clip.ts", codec=codec, codec_options=SHORT_GOP)
    expected_images = read_images(path)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 3 :])
    images = read_images(path)
    assert len(images) >= 5
    np.testing.assert_array_equal(images, expected_images[-len(images) :])
    assert caplog.text == ""


def test_spliced_transport_stream_keeps_even_times(tmp_path, caplog):
    path = encode_video(tmp_path / "clip.ts", np.concatenate([NOISE_IMAGES] * 2))
    path.write_bytes(path.read_bytes() * 2)
    assert read_times(path) == pytest.approx(np.arange(80) / FRAME_RATE_HZ)
    assert caplog.text == ""


@pytest.mark.parametrize(("name", "encoding"), FINALIZED_FILES)
def test_truncated_finalized_file_is_rejected(tmp_path, capfd, name, encoding):
    path = encode_video(tmp_path / name, **encoding)
    data = path.read_bytes()
    for fraction in (0.001, 0.1, 0.5, 0.9, 0.99):
        path.write_bytes(data[: int(fraction * len(data))])
        with pytest.raises(InputError, match=f"{name}: .*truncated.* bytes"):
            list(open_source(path))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("name", "encoding"), INCREMENTAL_FILES)
def test_interrupted_recording_yields_complete_frames(tmp_path, caplog, name, encoding):
    path = encode_video(tmp_path / name, **encoding)
    expected_images = read_images(path)
    with av.open(path) as container:
        last_packet = [packet for packet in container.demux() if packet.size][-1]
    path.write_bytes(path.read_bytes()[: last_packet.pos + last_packet.size // 2])
    images = read_images(path)
    assert len(images) == 19
    np.testing.assert_array_equal(images[:16], expected_images[:16])
    assert "truncated" in caplog.text


def test_mp4_without_index_names_the_cause(tmp_path):
    path = encode_video(tmp_path / "clip.mp4")
    data = path.read_bytes()
    path.write_bytes(data[: data.rindex(b"moov") - 4])
    with pytest.raises(InputError, match=r"no valid header or index; .* finalized"):
        open_source(path)


def test_truncated_jpeg_in_stream_is_skipped(tmp_path, caplog):
    jpegs = encode_jpegs()
    jpegs[3] = jpegs[3][: len(jpegs[3]) * 3 // 4]
    path = tmp_path / "clip.mjpeg"
    path.write_bytes(b"".join(jpegs))
    assert read_times(path, stream_rate=FRAME_RATE_HZ) == pytest.approx(np.delete(FRAME_TIMES_S, 3))
    assert f"frame 3: its data near byte {len(b''.join(jpegs[:3])):,} is damaged" in caplog.text


def test_mostly_damaged_stream_is_rejected(tmp_path):
    jpegs = encode_jpegs()
    path = tmp_path / "clip.mjpeg"
    path.write_bytes(jpegs[0] + b"".join(jpeg[: len(jpeg) * 3 // 4] for jpeg in jpegs[1:]))
    with pytest.raises(InputError, match="19 of 20 frames"):
        read_times(path)


def concatenate_sizes(directory, second_shape):
    """Return a raw H.264 stream of three 48x32 frames followed by three of `second_shape`."""
    path = directory / "clip.h264"
    first_part = encode_video(path, np.full((3, 32, 48, 3), 100, np.uint8)).read_bytes()
    second_part = encode_video(path, np.full((3, *second_shape, 3), 100, np.uint8)).read_bytes()
    path.write_bytes(first_part + second_part)
    return path


def test_resolution_change_is_resized(tmp_path, caplog):
    images = read_images(concatenate_sizes(tmp_path, (64, 96)))
    np.testing.assert_allclose(images, np.full((6, 32, 48), 100), atol=2)
    assert caplog.text.count("changes to 96x64 at frame 3") == 1


def test_aspect_ratio_change_is_rejected(tmp_path):
    with pytest.raises(InputError, match="from 48x32 to 48x48"):
        read_times(concatenate_sizes(tmp_path, (48, 48)))


@pytest.mark.parametrize(
    ("codec", "pixel_format", "colorspace"),
    [
        ("libx264", "yuv420p", 2),
        ("libx264", "yuv420p", 1),  # BT.709
        ("mjpeg", "yuvj420p", 2),
        ("ffv1", "yuv420p10le", 2),
        ("ffv1", "yuv444p12le", 1),
        ("ffv1", "gray", 2),
        ("ffv1", "gray10le", 2),
        ("ffv1", "bgr0", 2),
    ],
)
def test_gray_levels_match_opencv(tmp_path, codec, pixel_format, colorspace):
    colors = np.array([(0, 0, 0), (255, 255, 255), (30, 200, 40), (20, 40, 220)], np.uint8)
    image = np.tile(np.repeat(colors, 32, axis=0), (32, 1, 1))
    path = encode_video(
        tmp_path / "clip.mkv",
        [image],
        codec,
        pixel_format=pixel_format,
        configure_stream=lambda stream: setattr(stream.cctx, "colorspace", colorspace),
    )
    expected = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(int)
    np.testing.assert_allclose(read_images(path)[0, :, 16::32], expected[:, 16::32], atol=5)


@pytest.mark.parametrize(("gain", "offset"), [(4, 0), (16, 0), (257, 0), (2, 29_000)])
def test_gray16_keeps_contrast_for_any_value_range(tmp_path, gain, offset):
    gray_images = np.tile(np.arange(256, dtype=np.uint8), (3, 32, 1))
    deep_images = gray_images.astype(np.uint16) * gain + offset
    path = encode_video(tmp_path / "clip.mkv", deep_images, "ffv1", pixel_format="gray16le", image_format="gray16le")
    images = read_images(path)
    assert np.corrcoef(images.ravel(), gray_images.ravel())[0, 1] > 0.99
    assert np.ptp(images) >= (255 if offset == 0 else 120)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_display_matrix_is_applied(tmp_path, quarter_turns, is_mirrored):
    stored_image = read_images(encode_video(tmp_path / "stored.mp4", NOISE_IMAGES[:1]))[0]
    path = encode_video(
        tmp_path / "phone.mp4",
        NOISE_IMAGES[:1],
        configure_stream=lambda stream: stream.set_display_rotation(90 * quarter_turns, hflip=is_mirrored),
    )
    expected = np.rot90(stored_image, quarter_turns)
    np.testing.assert_array_equal(read_images(path)[0], np.fliplr(expected) if is_mirrored else expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", "Some notes.\n" * 999),
        ("notes.mp4", "Some notes.\n" * 999),
        ("list.ffconcat", "ffconcat version 1.0\nfile clip.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.ts\n#EXT-X-ENDLIST\n"),
    ],
    ids=["text", "misnamed", "concat", "hls"],
)
def test_text_and_playlists_are_rejected(tmp_path, capfd, name, text):
    encode_video(tmp_path / "clip.ts")
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: is not a video in a supported format$"):
        open_source(tmp_path / name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".mjpeg", ".h264", ".hevc", ".m4v", ".dv", ".obu"])
def test_text_with_raw_stream_suffix_is_rejected(tmp_path, suffix):
    path = tmp_path / f"notes{suffix}"
    path.write_text("Some notes.\n" * 999)
    with pytest.raises(InputError, match="is not a video"):
        list(open_source(path))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".pgm", ".bmp"])
def test_single_image_is_rejected(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"frame{suffix}"), NOISE_IMAGES[0, :, :, 0])
    with pytest.raises(InputError, match="is a single image"):
        open_source(tmp_path / f"frame{suffix}")


@pytest.mark.parametrize("name", ["concat:10:30 %d.mp4", "-a #2?[1]\n.mp4", "rtsp:.mp4", os.fsdecode(b"caf\xe9.mp4")])
def test_relative_name_may_contain_any_character(tmp_path, monkeypatch, name):
    encode_video(tmp_path / "clip.mp4").rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert read_times(name) == pytest.approx(FRAME_TIMES_S)


@pytest.mark.parametrize(("name", "codec"), [("clip.avi", "mpeg4"), ("clip.mp4", "mpeg4"), ("clip.mkv", "mpeg4")])
def test_metadata_need_not_be_utf8(tmp_path, name, codec):
    path = encode_video(tmp_path / name, codec=codec)
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert read_times(path) == pytest.approx(FRAME_TIMES_S)


@pytest.mark.parametrize("shape", [(8, 32, 3), (16, 8200, 3)])
def test_frame_size_outside_limits_is_rejected_on_open(tmp_path, shape):
    path = encode_video(tmp_path / "clip.mkv", [np.zeros(shape, np.uint8)], "ffv1")
    with pytest.raises(InputError, match="from 16 to 8192"):
        open_source(path)


@pytest.mark.parametrize(
    ("name", "frame_count", "rate_hz"),
    [
        ("awkward/ido_walk.avi", 43, 25),
        ("no_events/Megamind.avi", 270, 23.976),
        ("gestures/clips/PS7A1P1T1.avi", 109, 29.97),
        ("gestures/clips/PS7A1P1T2.avi", 95, 29.97),
    ],
)
def test_real_recordings_have_even_times(data, capfd, caplog, name, frame_count, rate_hz):
    assert read_times(data / name) == pytest.approx(np.arange(frame_count) / rate_hz)
    assert capfd.readouterr() == ("", "")
    assert caplog.text == ""


def test_uneven_timestamps_override_header_frame_count(data):
    times_s = read_times(data / "no_events/tree.avi")
    assert len(times_s) == 68
    assert times_s[-1] == pytest.approx(29.6, abs=0.1)
    assert np.ptp(np.diff(times_s)) > 0.3
