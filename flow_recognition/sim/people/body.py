"""The body model of a rendered person: proportions, clothing and tempo."""

from dataclasses import dataclass

import numpy as np

from flow_recognition.sim.textures import FloatImage, generate_value_noise

_TEXTURE_SIZE = (64, 64)


@dataclass(frozen=True)
class BodyModel:
    """The parameters of one person. Lengths are in body heights, and textures are small greyscale tiles.

    Attributes:
        girth: The scale factor of the width of the torso and limbs.
        tempo: The scale factor of the speed of motions.
    """

    leg_length: float
    arm_length: float
    girth: float
    tempo: float
    has_long_sleeves: bool
    shirt_texture: FloatImage
    trouser_texture: FloatImage
    skin_texture: FloatImage
    hair_texture: FloatImage


def sample_body_model(rng: np.random.Generator) -> BodyModel:
    """Return a person of average build in a striped shirt."""

    def sample_texture(min_intensity: float, max_intensity: float, contrast: float) -> FloatImage:
        mean_intensity = rng.uniform(min_intensity, max_intensity)
        return np.asarray(mean_intensity + contrast * generate_value_noise(rng, _TEXTURE_SIZE, 4, 4), np.float32)

    stripe_frequency = rng.uniform(0.5, 0.8)
    stripe_amplitude = rng.uniform(6, 22)
    stripes = np.sin(np.arange(_TEXTURE_SIZE[1]) * stripe_frequency)[:, None] * stripe_amplitude
    return BodyModel(
        leg_length=rng.uniform(0.45, 0.49),
        arm_length=rng.uniform(0.31, 0.35),
        girth=rng.uniform(0.9, 1.15),
        tempo=rng.uniform(0.88, 1.14),
        has_long_sleeves=bool(rng.integers(2)),
        shirt_texture=sample_texture(75, 125, 7) + stripes.astype(np.float32),
        trouser_texture=sample_texture(50, 85, 8),
        skin_texture=sample_texture(115, 175, 3),
        hair_texture=sample_texture(25, 55, 6),
    )
