"""Random body proportions, clothing and accessories."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from tools.corpus.rendering.materials import sample_cloth, sample_hair, sample_skin
from tools.corpus.scene import Material

_CHILD_PROBABILITY = 0.06
_MEAN_ADULT_HEIGHT_M = 1.72


class Bag(Enum):
    """What a person carries."""

    NONE = auto()
    BACKPACK = auto()
    SHOULDER = auto()
    HAND = auto()


class Headwear(Enum):
    """What covers the hair."""

    NONE = auto()
    CAP = auto()
    HAT = auto()
    HOOD = auto()


_BAG_PROBABILITIES = (0.52, 0.15, 0.17, 0.16)
_HEADWEAR_PROBABILITIES = (0.78, 0.09, 0.06, 0.07)


@dataclass(frozen=True)
class Person:
    """The constant properties of a person. A scale is 1 for an average adult.

    Attributes:
        leg_length_m: From the hip joint to the ankle. The knee is at half this length.
        head_height_m: From the chin to the crown.
        girth_scale: Of the trunk and the limbs.
        shirt: The outermost upper garment.
        shirt_thickness_m: What that garment adds to the radii of the trunk and the arms.
        trouser_thickness_m: What the trousers add to the radius of the ankle.
        hem_fraction: How far a jacket, coat or skirt hangs below the hips, in leg lengths.
        hem: The material of that garment.
        shins: The material of the trousers, or the skin.
        hair_length_m: How far the hair hangs below the centre of the head.
        bag_side: 0 for the person's right, and 1 for the left.
    """

    height_m: float
    leg_length_m: float
    upper_arm_length_m: float
    forearm_length_m: float
    head_height_m: float
    shoulder_half_width_m: float
    hip_half_width_m: float
    girth_scale: float
    skin: Material
    hair: Material
    shirt: Material
    trousers: Material
    hem: Material
    shins: Material
    shoes: Material
    accessory: Material
    shirt_thickness_m: float
    trouser_thickness_m: float
    hem_fraction: float
    hair_length_m: float
    has_long_sleeves: bool
    has_glasses: bool
    has_beard: bool
    headwear: Headwear
    bag: Bag
    bag_side: int
    bag_scale: float

    @property
    def ankle_height_m(self) -> float:
        """The height of the ankle above the sole."""
        return 0.045 * self.height_m

    @property
    def torso_length_m(self) -> float:
        """The distance from the hip joints to the base of the neck."""
        return self.height_m - self.ankle_height_m - self.leg_length_m - 1.18 * self.head_height_m


def sample_person(rng: np.random.Generator) -> Person:
    """Return a random adult or child in summer or winter clothes."""
    is_child = rng.random() < _CHILD_PROBABILITY
    height_m = rng.uniform(1.1, 1.5) if is_child else rng.normal(_MEAN_ADULT_HEIGHT_M, 0.09)
    girth_scale = 0.86 + 0.6 * rng.beta(1.6, 4)
    skin = sample_skin(rng)
    shirt = sample_cloth(rng)
    trousers = sample_cloth(rng)
    has_jacket = rng.random() < 0.55
    has_skirt = rng.random() < 0.12
    has_long_coat = has_jacket and rng.random() < 0.3
    hem_fraction = rng.uniform(0.04, 0.16) if has_jacket else 0.0
    if has_skirt or has_long_coat:
        hem_fraction = rng.uniform(0.22, 0.68)
    has_bare_shins = rng.random() < (0.6 if has_skirt else 0.0 if has_jacket else 0.25)
    has_long_hair = rng.random() < 0.3
    return Person(
        height_m=height_m,
        leg_length_m=height_m * rng.normal(0.455 if is_child else 0.478, 0.01),
        upper_arm_length_m=height_m * rng.normal(0.172, 0.005),
        forearm_length_m=height_m * rng.normal(0.148, 0.004),
        head_height_m=rng.normal(0.228, 0.008) * (height_m / _MEAN_ADULT_HEIGHT_M) ** 0.4,
        shoulder_half_width_m=height_m * rng.uniform(0.084, 0.101) * girth_scale**0.5,
        hip_half_width_m=height_m * rng.uniform(0.046, 0.054) * girth_scale**0.5,
        girth_scale=girth_scale,
        skin=skin,
        hair=sample_hair(rng),
        shirt=shirt,
        trousers=trousers,
        hem=trousers if has_skirt and not has_long_coat else shirt,
        shins=skin if has_bare_shins else trousers,
        shoes=sample_cloth(rng),
        accessory=sample_cloth(rng),
        shirt_thickness_m=rng.uniform(0.008, 0.025) if has_jacket else rng.uniform(0, 0.008),
        trouser_thickness_m=0.0 if has_bare_shins else rng.uniform(0.003, 0.035),
        hem_fraction=hem_fraction,
        hair_length_m=rng.uniform(0.07, 0.25) if has_long_hair else 0.0,
        has_long_sleeves=has_jacket or rng.random() < 0.45,
        has_glasses=rng.random() < 0.25,
        has_beard=not (is_child or has_long_hair) and rng.random() < 0.2,
        headwear=list(Headwear)[rng.choice(len(Headwear), p=_HEADWEAR_PROBABILITIES)],
        bag=list(Bag)[rng.choice(len(Bag), p=_BAG_PROBABILITIES)],
        bag_side=int(rng.integers(2)),
        bag_scale=rng.uniform(0.7, 1.3),
    )
