import pickle
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from PIL import Image

from flow_recognition.frames.bags.message_decoder import MessageDecoder
from flow_recognition.frames.color import DecodedImage, convert_to_gray, match_luma
from flow_recognition.frames.frame import Frame
from flow_recognition.frames.sources import open_source
from flow_recognition.frames.video.pixel_conversion import VideoFrameConverter
from flow_recognition.frames.video.video_writer import write_video

QUADRANT_COLORS = np.array([[(40, 60, 220), (50, 190, 70)], [(210, 90, 30), (30, 200, 230)]], np.uint8)
COLOR_IMAGE = QUADRANT_COLORS.repeat(16, axis=0).repeat(24, axis=1)


def assert_quadrant_colors(frame, expected=QUADRANT_COLORS, tolerance=4):
    """Check the centre of each quadrant, after a pickle round trip."""
    frame = pickle.loads(pickle.dumps(frame))
    height, width = frame.image.shape
    assert frame.color.dtype == np.uint8
    np.testing.assert_array_equal(convert_to_gray(frame.color), frame.image)
    centres = frame.color[height // 4 :: height // 2, width // 4 :: width // 2]
    np.testing.assert_allclose(centres.astype(int), expected, atol=tolerance)


def decode_message(message):
    ((_, image),) = MessageDecoder("/image_raw", pytest.fail).decode(message, None)
    return Frame.from_decoded_image(image, 0.0)


def create_raw_message(encoding, pixels):
    data = bytearray(pixels.tobytes())
    return SimpleNamespace(encoding=encoding, width=48, height=32, step=pixels[0].nbytes, is_bigendian=0, data=data)


def encode_pixels(encoding):
    """Return `COLOR_IMAGE` in the layout that `encoding` names."""
    name = encoding.removesuffix("16").removesuffix("8")
    luma, cr, cb = cv2.split(cv2.cvtColor(COLOR_IMAGE, cv2.COLOR_BGR2YCrCb))
    planes = dict(zip("bgr", cv2.split(COLOR_IMAGE), strict=True), a=np.zeros_like(luma), y=luma, u=cb, v=cr)
    if name.startswith("bayer"):
        pixels = np.empty_like(luma)
        for (row, column), channel in zip(np.ndindex(2, 2), name[-4:], strict=True):
            pixels[row::2, column::2] = planes[channel][row::2, column::2]
    elif name in ("nv12", "nv21"):
        chroma = np.dstack([cb, cr] if name == "nv12" else [cr, cb])
        pixels = np.vstack([luma, chroma[::2, ::2].reshape(16, 48)])
    elif name in ("uyvy", "yuyv"):
        pixels = np.dstack([planes[channel][:, ::2] for channel in name])
    else:
        pixels = np.dstack([planes[channel] for channel in name])
    return pixels.astype(np.uint16) * 16 if encoding.endswith("16") else pixels  # 12 bits in 16.


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(arrays(np.uint8, (5, 7, 3)), arrays(np.uint8, (5, 7)))
def test_match_luma_gives_exact_gray_image(color, gray):
    np.testing.assert_array_equal(convert_to_gray(match_luma(color, gray)), gray)


def test_match_luma_keeps_hue_of_clipped_pixels():
    rng = np.random.default_rng(0)
    color = np.full((100, 100, 3), (0, 128, 255), np.uint8)
    gray = rng.integers(30, 226, (100, 100), np.uint8)
    matched = match_luma(color, gray)
    np.testing.assert_array_equal(convert_to_gray(matched), gray)
    np.testing.assert_allclose(cv2.cvtColor(matched, cv2.COLOR_BGR2HSV)[..., 0], 15, atol=1)


def test_frame_copies_bgr_image():
    buffer = COLOR_IMAGE.copy()
    frame = Frame(buffer, 0.0)
    buffer[:] = 0
    assert_quadrant_colors(frame, tolerance=0)


@pytest.mark.parametrize("shape", [(32, 48), (32, 48, 3)])
def test_frame_of_gray_pixels_has_no_color(shape):
    frame = Frame(np.full(shape, 90, np.uint8), 0.0)
    assert frame.color is None
    np.testing.assert_array_equal(frame.bgr_image, np.full((32, 48, 3), 90))


def test_frame_decodes_color_once_on_first_use():
    pending_images = [COLOR_IMAGE]
    frame = Frame.from_decoded_image(DecodedImage(convert_to_gray(COLOR_IMAGE), pending_images.pop), 0.0)
    later_frame = replace(frame, time=1.0)
    assert len(pending_images) == 1
    assert later_frame.color is frame.color is COLOR_IMAGE


def test_frame_with_replaced_image_drops_stale_color():
    frame = Frame(COLOR_IMAGE, 0.0)
    assert replace(frame, image=frame.image[::-1]).color is None
    assert_quadrant_colors(replace(frame, image=COLOR_IMAGE[::-1]), QUADRANT_COLORS[::-1])


@pytest.mark.parametrize(
    "encoding",
    [
        *("rgb8", "bgr8", "rgba8", "bgra8", "rgb16", "bgr16", "uyvy", "yuyv", "nv12", "nv21"),
        *("bayer_rggb8", "bayer_bggr8", "bayer_gbrg8", "bayer_grbg16"),
    ],
)
def test_raw_message_color_survives_buffer_reuse(encoding):
    message = create_raw_message(encoding, encode_pixels(encoding))
    frame = decode_message(message)
    message.data[:] = bytes(len(message.data))
    assert_quadrant_colors(frame)


@pytest.mark.parametrize(
    ("format", "suffix", "encoding"),
    [("rgb8; jpeg compressed bgr8", ".jpg", "bgr8"), ("bayer_rggb8; png compressed ", ".png", "bayer_rggb8")],
)
def test_compressed_message_has_color(format, suffix, encoding):
    _, data = cv2.imencode(suffix, encode_pixels(encoding))
    assert_quadrant_colors(decode_message(SimpleNamespace(format=format, data=data)))


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_image_directory_color_follows_exif_orientation(tmp_path, mode):
    image = Image.fromarray(COLOR_IMAGE[..., ::-1]).convert(mode, palette=Image.Palette.ADAPTIVE)
    exif = Image.Exif()
    exif[0x0112] = 8  # Orientation: displayed rotated by 90 degrees anticlockwise.
    image.save(tmp_path / "0.png", exif=exif)
    (frame,) = open_source(str(tmp_path))
    assert_quadrant_colors(frame, np.rot90(QUADRANT_COLORS))


def test_image_directory_scales_16_bit_color(tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), encode_pixels("bgr16"))
    (frame,) = open_source(str(tmp_path))
    assert_quadrant_colors(frame)


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv444p", "nv12", "nv21", "yuyv422", "yuv420p10le", "bgr24"])
def test_video_frame_color_survives_buffer_reuse(pixel_format):
    video_frame = av.VideoFrame.from_ndarray(COLOR_IMAGE.copy(), format="bgr24").reformat(format=pixel_format)
    frame = Frame.from_decoded_image(VideoFrameConverter(video_frame).convert(video_frame), 0.0)
    for plane in video_frame.planes:
        plane.update(bytes(plane.buffer_size))
    assert_quadrant_colors(frame)


def test_palette_video_frame_has_color():
    indices = np.arange(4, dtype=np.uint8).reshape(2, 2).repeat(16, axis=0).repeat(24, axis=1)
    argb_palette = np.full((256, 4), 255, np.uint8)
    argb_palette[:4, 1:] = QUADRANT_COLORS.reshape(4, 3)[:, ::-1]
    video_frame = av.VideoFrame.from_ndarray((indices, argb_palette), format="pal8")
    assert_quadrant_colors(Frame.from_decoded_image(VideoFrameConverter(video_frame).convert(video_frame), 0.0))


def test_bayer_video_frame_has_color():
    video_frame = av.VideoFrame.from_ndarray(encode_pixels("bayer_rggb8"), format="bayer_rggb8")
    assert_quadrant_colors(Frame.from_decoded_image(VideoFrameConverter(video_frame).convert(video_frame), 0.0))


def test_video_color_follows_bt709_tag_and_rotation(tmp_path):
    path = tmp_path / "phone.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=Fraction(25), options={"crf": "5"}, width=48, height=32)
        stream.codec_context.colorspace = 1  # AVCOL_SPC_BT709
        stream.set_display_rotation(90)
        video_frame = av.VideoFrame.from_ndarray(COLOR_IMAGE, format="bgr24")
        container.mux(stream.encode(video_frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
        container.mux(stream.encode(None))
    (frame,) = open_source(str(path))
    assert_quadrant_colors(frame, np.rot90(QUADRANT_COLORS))


def test_video_writer_keeps_color_without_changing_gray_image(tmp_path):
    for name, image in (("color", COLOR_IMAGE), ("gray", convert_to_gray(COLOR_IMAGE))):
        with write_video(tmp_path / f"{name}.mp4", crf=0) as video:
            video.write(image, 0.0)
    (color_frame,) = open_source(str(tmp_path / "color.mp4"))
    (gray_frame,) = open_source(str(tmp_path / "gray.mp4"))
    assert_quadrant_colors(color_frame)
    assert gray_frame.color is None
    np.testing.assert_array_equal(color_frame.image, gray_frame.image)


@pytest.mark.parametrize("seed", range(5))
def test_bgr8_message_reproduces_video_frame_with_out_of_gamut_pixels(seed):
    planes = np.random.default_rng(seed).integers(0, 256, (48, 48), np.uint8)
    video_frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
    frame = Frame.from_decoded_image(VideoFrameConverter(video_frame).convert(video_frame), 0.0)
    received_frame = decode_message(create_raw_message("bgr8", frame.color))
    np.testing.assert_array_equal(received_frame.image, frame.image)
    np.testing.assert_array_equal(received_frame.color, frame.color)
