"""Encode small test videos."""

import av
import numpy as np

FRAME_RATE_HZ = 20
NOISE_IMAGES = np.random.default_rng(0).integers(0, 256, (20, 32, 48, 3), np.uint8)


def encode_video(
    path,
    images=NOISE_IMAGES,
    codec="libx264",
    *,
    muxer=None,
    muxer_options=None,
    codec_options=None,
    pixel_format="yuv420p",
    image_format="bgr24",
    rate_hz=FRAME_RATE_HZ,
    first_pts=0,
    configure_stream=None,
):
    """Write `images` to `path` and return `path`. `configure_stream(stream)` runs before the first frame."""
    options = dict(codec_options or {})
    if codec == "libx265":
        images = np.tile(images, (1, 2, 2, 1))  # x265 crashes on frames that are smaller than its 64-pixel blocks.
        options["x265-params"] = "log-level=none:pools=none:" + options.get("x265-params", "")
    with av.open(f"file:{path}", "w", format=muxer, container_options=muxer_options) as container:
        stream = container.add_stream(codec, rate=rate_hz, options=options)
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = pixel_format
        if configure_stream:
            configure_stream(stream)
        colorspace = "itu709" if stream.cctx.colorspace == 1 else None
        for pts, image in enumerate(images, first_pts):
            frame = av.VideoFrame.from_ndarray(image, format=image_format)
            frame = frame.reformat(format=pixel_format, dst_colorspace=colorspace)
            frame.pts = pts
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
