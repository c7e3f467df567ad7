"""Random greyscale textures for backgrounds and objects. Sizes are (width, height) in pixels."""

import cv2
import numpy as np

from flow_recognition.sim.textures import (
    FloatImage,
    generate_clutter,
    generate_random_dots,
    generate_room,
    generate_value_noise,
)

_ImageSize = tuple[int, int]
_DARK_BACKGROUND_PROBABILITY = 0.2
_ROOM_BACKGROUND_PROBABILITY = 0.05
_OCTAVE_SIZES_PX = (2, 5, 13, 35)
_REFERENCE_OCTAVE_SIZE_PX = 13


def sample_texture(rng: np.random.Generator, size: _ImageSize) -> FloatImage:
    """Return a texture of a random kind, with grey levels from 0 to 255."""
    samplers = (_sample_plain, _sample_fractal_noise, _sample_clutter, sample_camouflage)
    sampler = samplers[rng.choice(len(samplers), p=[0.25, 0.15, 0.5, 0.1])]
    return np.clip(sampler(rng, size), 0, 255).astype(np.float32)


def sample_background(rng: np.random.Generator, size: _ImageSize) -> FloatImage:
    """Return a uniform dark image, or a room or texture with up to three ellipses of other textures."""
    width, height = size
    variate = rng.random()
    if variate < _DARK_BACKGROUND_PROBABILITY:
        grey_level = rng.choice([0, rng.uniform(0, 25)])
        return np.full((height, width), grey_level, np.float32)
    is_room = variate < _DARK_BACKGROUND_PROBABILITY + _ROOM_BACKGROUND_PROBABILITY
    image = generate_room(rng, size) if is_room else sample_texture(rng, size)
    for _ in range(rng.integers(4)):
        axes_px = (rng.uniform(0.1, 1.1, 2) * height).tolist()
        centre_px = rng.uniform(0, size).tolist()
        angle_deg = rng.uniform(0, 180)
        ellipse_mask = np.zeros_like(image)
        cv2.ellipse(ellipse_mask, (centre_px, axes_px, angle_deg), (1,), cv2.FILLED)
        image += (sample_texture(rng, size) - image) * ellipse_mask
    gamma = rng.uniform(0.8, 2)
    return np.asarray(255 * (np.clip(image, 0, 255) / 255) ** gamma)


def sample_camouflage(rng: np.random.Generator, size: _ImageSize, scale: int = 1) -> FloatImage:
    """Return a stationary texture, magnified by `scale`, that hides an object against the same texture."""
    blob_size_px = rng.uniform(1.5, 7)
    contrast = rng.uniform(0.3, 1.2)
    mean_level = rng.uniform(80, 150)
    if rng.random() < 0.4:
        dot_size_px = int(blob_size_px + 0.5) * scale
        return np.asarray(mean_level + contrast * (generate_random_dots(rng, size, dot_size_px) - 128) / 1.3)
    fine_size_px = blob_size_px * scale
    coarse_size_px = 3 * blob_size_px * scale
    fine_noise = generate_value_noise(rng, size, fine_size_px, fine_size_px)
    coarse_weight = rng.random()
    coarse_noise = generate_value_noise(rng, size, coarse_size_px, coarse_size_px)
    return np.clip(mean_level + 45 * contrast * (fine_noise + coarse_weight * coarse_noise), 0, 255)


def _sample_plain(rng: np.random.Generator, size: _ImageSize) -> FloatImage:
    """Return a nearly uniform surface with smooth shading."""
    shading_std = rng.uniform(0, 25)
    shading_width_px, shading_height_px = rng.uniform(80, 300, 2)
    shading = shading_std * generate_value_noise(rng, size, shading_width_px, shading_height_px)
    mean_level = rng.uniform(10, 240)
    roughness_std = rng.exponential(1.2)
    return np.asarray(mean_level + shading + roughness_std * generate_value_noise(rng, size, 3, 3))


def _sample_fractal_noise(rng: np.random.Generator, size: _ImageSize) -> FloatImage:
    """Return anisotropic noise whose amplitude is a power of the octave's size."""
    aspect_ratio = np.exp(rng.normal(0, 0.7))
    exponent = rng.uniform(0, 0.7)
    mean_level = rng.uniform(40, 200)
    amplitude = rng.uniform(3, 22)
    octaves = []
    for blob_size_px in _OCTAVE_SIZES_PX:
        blob_width_px = blob_size_px * max(aspect_ratio, 1)
        blob_height_px = blob_size_px / min(aspect_ratio, 1)
        octaves.append(blob_size_px**exponent * generate_value_noise(rng, size, blob_width_px, blob_height_px))
    return np.asarray(mean_level + amplitude * sum(octaves) / _REFERENCE_OCTAVE_SIZE_PX**exponent)


def _sample_clutter(rng: np.random.Generator, size: _ImageSize) -> FloatImage:
    """Return clutter or a plain surface, with lines, ellipses and text drawn on it."""
    base_image = generate_clutter(rng, size) if rng.random() < 0.6 else _sample_plain(rng, size)
    image = np.clip(base_image, 0, 255).astype(np.uint8)
    for _ in range(rng.integers(60)):
        start_px = rng.uniform(0, size).astype(int).tolist()
        end_px = rng.uniform(0, size).astype(int).tolist()
        colour = (rng.uniform(0, 255),)
        thickness_px = int(rng.integers(1, 4))
        variate = rng.random()
        if variate < 0.35:
            cv2.line(image, start_px, end_px, colour, thickness_px, cv2.LINE_AA)
        elif variate < 0.6:
            axes_px = rng.uniform(4, 90, 2).tolist()
            angle_deg = rng.uniform(0, 180)
            cv2.ellipse(image, (start_px, axes_px, angle_deg), colour, thickness_px, cv2.LINE_AA)
        else:
            text = "".join(map(chr, rng.integers(ord("0"), ord("z"), 6)))
            font_scale = rng.uniform(0.3, 1.3)
            cv2.putText(image, text, start_px, cv2.FONT_HERSHEY_SIMPLEX, font_scale, colour, thickness_px)
    return image.astype(np.float32)
