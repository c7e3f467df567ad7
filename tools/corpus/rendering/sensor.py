"""A random lens and image sensor, which turn radiance into 8-bit images."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tools.corpus.rendering.materials import sample_log_uniform
from tools.corpus.rendering.visibility import kernel

RESPONSE_STEPS = 4096
METERING_STRIDE_PX = 8
LIGHT_CHANGE_RATE_HZ = 0.015


@kernel
def _expose(
    radiance: NDArray[Any],
    gains: NDArray[Any],
    gain: float,
    response: NDArray[Any],
    noise: NDArray[Any],
    image: NDArray[Any],
) -> None:
    """Apply the gains, the response curve and the noise. All images are flattened."""
    for index in range(len(image)):
        step = np.uint32(min(max(radiance[index] * gains[index] * gain, 0.0), RESPONSE_STEPS - 1.0))
        image[index] = np.uint8(min(max(response[step] + noise[index] + 0.5, 0.0), 255.0))


class Sensor:
    """Blur, vignetting, automatic exposure, flicker, gamma, veiling glare and noise, drawn once for a clip."""

    def __init__(self, rng: np.random.Generator, size: tuple[int, int], frame_rate: float, is_night: bool) -> None:
        width, height = size
        self._rng = rng
        self._blur_sigma_px = rng.uniform(0.35, 0.7) if rng.random() < 0.8 else rng.uniform(0.7, 1.2)
        self._target_level = sample_log_uniform(rng, *((0.07, 0.16) if is_night else (0.13, 0.45)))
        self._adaptation = rng.choice([0.0, rng.uniform(0.3, 3)]) / frame_rate
        self._flicker = rng.choice([0.0, 0.003, 0.015], p=[0.6, 0.3, 0.1])
        self._drift = rng.choice([0.0, rng.normal(0, 0.08)]) / frame_rate
        self._light_change_probability = LIGHT_CHANGE_RATE_HZ / frame_rate
        self._gain = 0.0
        x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
        log_gains = rng.normal(0, 0.15) * x + rng.normal(0, 0.15) * y - rng.uniform(0, 0.3) * (x * x + y * y)
        self._gains = np.exp(log_gains).astype(np.float32).ravel()
        glare = sample_log_uniform(rng, 0.02, 0.15) if rng.random() < 0.15 and not is_night else 0.002
        levels = np.linspace(glare, 1, RESPONSE_STEPS) ** (1 / rng.uniform(1.4, 2.4))
        tone_weight = 0.0 if is_night else rng.uniform(0, 0.8)
        levels += tone_weight * (levels**2 * (3 - 2 * levels) - levels)  # An S-shaped tone curve.
        black = rng.uniform(0 if is_night else -10, 10)
        white = 258 if rng.random() < 0.8 else rng.uniform(150, 250)
        self._response = (black + (white - black) * levels).astype(np.float32)
        # Every frame reads a random window of this noise.
        white_noise = rng.standard_normal((3 * height, width), dtype=np.float32)
        noise = cv2.GaussianBlur(white_noise, (3, 3), rng.uniform(0.3, 0.9))
        deviation = sample_log_uniform(rng, *((1, 4) if is_night else (0.3, 2.5)))
        self._noise = (noise * (deviation / noise.std())).astype(np.float32).ravel()

    def capture_image(self, radiance: NDArray[Any], image: NDArray[Any]) -> None:
        """Write the next frame into the contiguous array `image`."""
        radiance = cv2.GaussianBlur(radiance, (5, 5), self._blur_sigma_px)
        level = np.sqrt(radiance[::METERING_STRIDE_PX, ::METERING_STRIDE_PX]).mean() ** 2
        metered_gain = self._target_level / float(level)
        self._gain = self._gain or metered_gain
        self._gain *= (metered_gain / self._gain) ** self._adaptation * (1 + self._drift)
        if self._rng.random() < self._light_change_probability:
            self._gain *= self._rng.lognormal(0, 0.4)
        gain = self._gain * RESPONSE_STEPS * (1 + self._rng.normal(0, self._flicker))
        noise = self._noise[self._rng.integers(2 * image.size) :]
        _expose(radiance.ravel(), self._gains, gain, self._response, noise, image.ravel())
