"""A colour camera: exposure, optics, tone curve, noise and H.264 compression in YUV 4:2:0."""

from fractions import Fraction
from functools import cache
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from tools.corpus.cameras import sample_smooth_noise
from tools.corpus.rendering.materials import sample_log_uniform

MONOCHROME_PROBABILITY = 0.08
COMPRESSION_PROBABILITY = 0.8
SHARPENING_PROBABILITY = 0.3
NOISE_POOL_SIZE = 1 << 20
METERING_STRIDE_PX = 6
BLACK_LEVEL = 16  # BT.601, limited range.
LUMA_RANGE = 219
CHROMA_SCALES = (126.4, 159.8)  # From B - Y and R - Y to levels.


@cache
def _build_noise_pool() -> NDArray[Any]:
    return np.random.default_rng(0).standard_normal(NOISE_POOL_SIZE, np.float32)


class ColorSensor:
    """The properties of one camera, drawn once for a clip."""

    def __init__(
        self, rng: np.random.Generator, size: tuple[int, int], frame_count: int, underexposure_probability: float
    ) -> None:
        self._rng = rng
        width, height = size
        x = np.linspace(-1, 1, width, dtype=np.float32) + rng.normal(0, 0.3)
        y = np.linspace(-1, 1, height, dtype=np.float32)[:, None] + rng.normal(0, 0.3)
        self._vignette = 1 - rng.uniform(0, 0.3) ** 2 * (x * x + y * y)
        is_underexposed = rng.random() < underexposure_probability
        self._peak = rng.uniform(30, 90) / 255 if is_underexposed else rng.uniform(0.7, 1.15)
        self._max_mean = self._peak * rng.uniform(0.5, 0.7)
        self._drift = 1 + sample_log_uniform(rng, 0.001, 0.03) * sample_smooth_noise(rng, frame_count, 5)
        self._adaptation_rate = max(rng.uniform(-0.1, 0.15), 0)
        self._gain = 0.0
        self._saturation = 0.0 if rng.random() < MONOCHROME_PROBABILITY else rng.uniform(0.75, 1.2)
        self._blur_px = sample_log_uniform(rng, 0.35, 0.9)
        self._sharpening = rng.uniform(0.2, 0.8) if rng.random() < SHARPENING_PROBABILITY else 0.0
        self._noise_levels = sample_log_uniform(rng, 0.3, 2 if is_underexposed else 4)
        glare = rng.uniform(0, 0.25) ** 2
        tones = np.linspace(0, 1, 256) ** rng.uniform(0.9, 1.1 if is_underexposed else 1.25)
        self._tone_curve = np.rint(BLACK_LEVEL + LUMA_RANGE * (glare + (1 - glare) * tones)).astype(np.uint8)
        self._quantizer = int(rng.integers(16, 24 if is_underexposed else 31))
        self._is_compressed = rng.random() < COMPRESSION_PROBABILITY
        self._planes: list[NDArray[Any]] = []

    def _sample_noise(self, image: NDArray[Any]) -> NDArray[Any]:
        start = self._rng.integers(NOISE_POOL_SIZE - image.size)
        return _build_noise_pool()[start : start + image.size].reshape(image.shape)

    def _update_gain(self, luma: NDArray[Any]) -> None:
        """Meter the highlights and the mean. Windows may saturate, and a black backdrop stays black."""
        samples = np.sort(luma[::METERING_STRIDE_PX, ::METERING_STRIDE_PX], axis=None)
        highlight = max(float(samples[int(0.97 * len(samples))]), 0.6)
        target = min(self._peak / min(highlight, 1.1), self._max_mean / min(float(samples.mean()), 0.9))
        self._gain += (self._adaptation_rate if self._planes else 1) * (target - self._gain)

    def capture_frame(self, luma: NDArray[Any], chroma: list[NDArray[Any]]) -> None:
        """Append a frame, given its gamma-encoded luma and its half-resolution planes B - Y and R - Y."""
        self._update_gain(luma)
        gain = self._gain * float(self._drift[len(self._planes)])
        luma = cv2.GaussianBlur(luma * self._vignette, (3, 3), self._blur_px)
        if self._sharpening:
            luma = cv2.addWeighted(luma, 1 + self._sharpening, cv2.blur(luma, (3, 3)), -self._sharpening, 0)
        noise = self._sample_noise(luma)
        levels = cv2.addWeighted(luma, 255 * gain, noise, self._noise_levels, 0, dtype=cv2.CV_8U)
        planes = [cv2.LUT(levels, self._tone_curve).ravel()]
        chroma_noise = 0.5 * self._noise_levels * self._saturation
        for plane, scale in zip(chroma, CHROMA_SCALES, strict=True):
            weight = gain * scale * self._saturation
            levels = cv2.addWeighted(plane, weight, self._sample_noise(plane), chroma_noise, 128, dtype=cv2.CV_8U)
            planes.append(levels.ravel())
        self._planes.append(np.concatenate(planes).reshape(-1, luma.shape[1]))

    def read_images(self) -> NDArray[Any]:
        """Return the captured frames, shape (frames, rows, columns, 3), BGR uint8."""
        planes = _transcode_frames(self._planes, self._quantizer) if self._is_compressed else self._planes
        return np.stack([cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_I420) for frame in planes])


def _transcode_frames(planes: list[NDArray[Any]], quantizer: int) -> list[NDArray[Any]]:
    """Return the I420 frames `planes` after H.264 encoding at a constant `quantizer` and decoding."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width = planes[0].shape[1]
    encoder.height = planes[0].shape[0] * 2 // 3
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 30)
    encoder.thread_count = 1
    encoder.options = {"preset": "ultrafast", "qp": str(quantizer), "x264-params": "deblock=0,0:subme=1"}
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    packets = []
    for index, plane in enumerate(planes):
        frame = av.VideoFrame.from_ndarray(plane, format="yuv420p")
        frame.pts = index
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    return [frame.to_ndarray() for packet in [*packets, None] for frame in decoder.decode(packet)]
