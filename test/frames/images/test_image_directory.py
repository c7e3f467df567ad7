"""Image directories: the order and times of the files, and their decoding."""

import hashlib

import cv2
import numpy as np
import pytest
from PIL import Image

from flow_recognition.errors import InputError
from flow_recognition.frames.file_types import list_image_files
from flow_recognition.frames.images.image_sequence import order_image_files
from flow_recognition.frames.sources import open_source
from flow_recognition.settings import SourceSettings

NOISE_IMAGE = np.random.default_rng(0).integers(0, 256, (32, 48), np.uint8)
EPOCH_S = 1_700_000_000
FRAME_INDICES = range(40)
PERIOD_NS = 50_000_000


def order_names(directory, names):
    """Create empty files and return the sequence that they form."""
    for name in names:
        (directory / name).touch()
    return order_image_files(list_image_files(directory))


def write_images(directory, names, image=NOISE_IMAGE):
    for name in names:
        cv2.imwrite(str(directory / name), image)


COUNTER_FORMATS = {
    "unpadded": lambda index: f"frame{index}.png",
    "hyphen": lambda index: f"frame-{index + 1}.png",
    "leading hyphen": lambda index: f"-{index:03}.png",
    "negative": lambda index: f"frame_{index - 12}.png",
    "negative without separator": lambda index: f"f{index - 12:04}.png",
    "copies": lambda index: f"frame ({index + 1}).png" if index else "frame.png",
    "mixed case": lambda index: f"Frame{index}.PNG" if index % 2 else f"frame{index}.jpg",
    "constant camera index": lambda index: f"cam1_{index}.png",
    "counter after point": lambda index: f"take1.{index + 1}.png",
    "padded counter after point": lambda index: f"take1.{index:03}.png",
    "date and time": lambda index: f"2024-01-31_12-00-{index // 10:02}-{index % 10}00.png",
    "label": lambda index: f"{index}_{'idle' if index // 10 % 2 else 'wave'}.png",
    "hash": lambda index: f"{index}_{hashlib.sha256(bytes([index])).hexdigest()[:6]}.png",
    "epoch plus counter": lambda index: f"{EPOCH_S}_{index}.png",
}
TIMESTAMP_FORMATS = {
    "TUM": lambda time_ns: f"{EPOCH_S + time_ns / 1e9:.6f}.png",
    "EuRoC": lambda time_ns: f"{EPOCH_S * 10**9 + time_ns}.png",
    "milliseconds": lambda time_ns: f"img-{EPOCH_S * 1000 + time_ns // 10**6}.png",
    "index and microseconds": lambda time_ns: f"{time_ns // PERIOD_NS}_{EPOCH_S * 10**6 + time_ns // 1000}.png",
    "unequal length": lambda time_ns: f"{EPOCH_S + time_ns / 1e9}.png",
    "unpadded nanoseconds": lambda time_ns: f"{EPOCH_S + time_ns // 10**9}.{time_ns % 10**9}.png",
    "seconds and nanoseconds": lambda time_ns: f"{EPOCH_S + time_ns // 10**9}_{time_ns % 10**9}.png",
    "relative": lambda time_ns: f"t{time_ns / 1e9}.png",
    "negative": lambda time_ns: f"{(time_ns - 10**9) / 1e9}.png",
}


@pytest.mark.parametrize("format_name", COUNTER_FORMATS.values(), ids=COUNTER_FORMATS)
def test_counters_give_order_but_no_times(tmp_path, format_name):
    names = [format_name(index) for index in FRAME_INDICES]
    sequence = order_names(tmp_path, names)
    assert [file.name for file in sequence.files] == names
    assert sequence.times_s is None


@pytest.mark.parametrize("format_name", TIMESTAMP_FORMATS.values(), ids=TIMESTAMP_FORMATS)
def test_timestamps_give_order_and_times(tmp_path, format_name):
    times_ns = [index * PERIOD_NS for index in FRAME_INDICES if index != 7]
    names = [format_name(time_ns) for time_ns in times_ns]
    sequence = order_names(tmp_path, names)
    assert [file.name for file in sequence.files] == names
    assert sequence.times_s == pytest.approx(np.array(times_ns) / 1e9, abs=1e-6)


@pytest.mark.parametrize(
    "templates",
    [
        ("left_{}.png", "right_{}.png"),
        ("{}_color.png", "{}_depth.png"),
        ("{}.png", "{}_mask.png"),
        ("{}.jpg", "{}.png"),
        ("cam0_{}.png", "cam1_{}.png"),
        ("{}_0.png", "{}_1.png"),
        ("{}.10_rgb.png", "{}.12_depth.png"),
        ("camera_1_{}.10.png", "camera_2_{}.12.png"),
    ],
)
def test_several_sequences_are_rejected(tmp_path, templates):
    names = [template.format(index) for template in templates for index in FRAME_INDICES]
    with pytest.raises(InputError, match=r"several image sequences, .* separate directory"):
        order_names(tmp_path, names)


def test_hyphen_that_may_be_a_sign_is_rejected(tmp_path):
    with pytest.raises(InputError, match="minus sign or a separator"):
        order_names(tmp_path, ["-3.png", "-2.png", "-1.png"])


def test_unrelated_files_are_ignored(tmp_path, caplog):
    for gray_level, name in ((10, "f10.png"), (2, "F2.PNG"), (1, "f01.bmp"), (99, "preview.png")):
        write_images(tmp_path, [name], np.full((16, 16), gray_level, np.uint8))
    for name in ("._f1.png", "Thumbs.db", "metadata.yaml"):
        (tmp_path / name).write_text("unrelated")
    source = open_source(tmp_path, SourceSettings(folder_rate=10))
    assert source.length == 3
    assert [(frame.image[0, 0], frame.time) for frame in source] == [(1, 0), (2, 0.1), (10, 0.2)]
    assert "'preview.png'" in caplog.text


@pytest.mark.parametrize(("settings", "expected_times_s"), [({}, [0, 0.1, 0.15]), ({"folder_rate": 5}, [0, 0.2, 0.4])])
def test_folder_rate_overrides_timestamps_in_names(tmp_path, settings, expected_times_s):
    write_images(tmp_path, [f"{EPOCH_S}.{fraction}.png" for fraction in ("1", "2", "25")])
    frames = open_source(tmp_path, SourceSettings(**settings))
    assert [frame.time for frame in frames] == pytest.approx(expected_times_s)


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif"])
@pytest.mark.parametrize("gain", [4, 16, 257])
def test_16_bit_images_share_one_scale(tmp_path, suffix, gain):
    expected_images = [NOISE_IMAGE, NOISE_IMAGE // 4]
    for index, image in enumerate(expected_images):
        write_images(tmp_path, [f"{index}{suffix}"], image.astype(np.uint16) * gain)
    np.testing.assert_array_equal([frame.image for frame in open_source(tmp_path)], expected_images)


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotate clockwise.
    Image.fromarray(NOISE_IMAGE).save(tmp_path / "1.jpg", exif=exif, quality=100)
    [frame] = open_source(tmp_path)
    np.testing.assert_allclose(frame.image, np.rot90(NOISE_IMAGE, -1).astype(int), atol=2)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".pgm", ".tif", ".webp"])
@pytest.mark.parametrize("fraction", [0, 0.5, 0.9])
def test_truncated_image_is_skipped_with_warning(tmp_path, caplog, suffix, fraction):
    write_images(tmp_path, [f"{index}{suffix}" for index in range(3)])
    path = tmp_path / f"1{suffix}"
    data = path.read_bytes()
    path.write_bytes(data[: int(fraction * len(data))])
    assert [frame.time for frame in open_source(tmp_path)] == [0, 0.08]
    assert "frame 1" in caplog.text
    assert path.name in caplog.text


@pytest.mark.parametrize("side_px", [15, 10_000, 100_000])
def test_size_outside_limits_is_rejected_from_header(tmp_path, side_px):
    (tmp_path / "1.pgm").write_text(f"P5 {side_px} {side_px} 255 ")
    with pytest.raises(InputError, match=r"1\.pgm: .*8192"):
        list(open_source(tmp_path))


def test_size_change_is_rejected(tmp_path):
    write_images(tmp_path, ["1.png"])
    write_images(tmp_path, ["2.png"], NOISE_IMAGE[:16])
    with pytest.raises(InputError, match="from 48x32 to 48x16"):
        list(open_source(tmp_path))
