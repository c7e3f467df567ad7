"""Road vehicles."""

import numpy as np

from tools.corpus.props.primitives import create_box, create_rod
from tools.corpus.rendering.materials import sample_material, sample_print
from tools.corpus.rendering.textures import Pattern
from tools.corpus.scene import Limb, Material, Shape

TYRE = Material(0.025)
X_AXIS = np.array([1.0, 0, 0])


def _create_wheel(x: float, y: float, height: float, radius: float, width: float, material: Material) -> Limb:
    return create_rod((x - width / 2, y, height), (x + width / 2, y, height), radius, material, cap_ratio=0.05)


def build_vehicle(rng: np.random.Generator) -> list[Shape]:
    """Return a car, a van or a bus."""
    paint = sample_material(rng, Pattern.CREASES, (0.04, 0.95), (0.05, 0.3), (3, 8))
    glass = sample_material(rng, Pattern.RECTANGLES, (0.02, 0.15), (0.2, 0.7), (2, 5))
    sizes = np.array([(1.75, 4.3, 1.45), (1.95, 5.2, 2.2), (2.5, 10.5, 3.1)])
    width, length, height = rng.choice(sizes, p=[0.75, 0.18, 0.07]) * rng.uniform(0.92, 1.08, 3)
    is_car = height < 1.7
    waist = 0.6 * height
    shapes: list[Shape] = [create_box((0, 0, 0.003), (width, length * 0.95, 0.25), TYRE)]
    if is_car:
        # The rounded body and cabin are limbs with a flat cross-section.
        for centre, half_length, radius, depth_ratio, material in (
            (0.55, length / 2 - 0.35, 0.53 * width, 0.45, paint),
            (waist, length * 0.2, 0.46 * width, (height - waist) / (0.46 * width), glass),
        ):
            start = np.array([0, -half_length, centre])
            end = np.array([0, 0.8 * half_length, centre])
            shapes.append(Limb(start, end, X_AXIS, (radius, radius), material, depth_ratio, 0.65))
        shapes.append(create_box((0, 0, 0.25), (width, length * 0.97, waist - 0.33), paint))
        shapes.append(create_box((0, -0.1, height - 0.1), (0.68 * width, 0.42 * length, 0.11), paint))
        shapes.append(create_box((0, -0.1, waist), (0.82 * width, 0.12, height - waist - 0.1), paint))
    else:
        shapes.append(create_box((0, 0, 0.3), (width, length, height - 0.3), paint))
        shapes.append(create_box((0, 0, 0.55 * height), (0.85 * width, length + 0.04, 0.33 * height), glass))
        side = glass if rng.random() < 0.6 else sample_print(rng, 4)
        shapes.append(create_box((0, 0, 0.55 * height), (width + 0.04, 0.88 * length, 0.33 * height), side))
    lamp = Material(float(rng.choice([0.1, 0.8, 4.0])))
    hub = Material(rng.uniform(0.1, 0.7))
    shapes.append(create_box((0, 0, 0.4), (0.5, length + 0.06, 0.12), Material(0.85)))
    for sign in (-1, 1):
        shapes.append(create_box((sign * 0.36 * width, 0, 0.6), (0.3, length + 0.06, 0.14), lamp))
        shapes.append(_create_wheel(0, sign * 0.31 * length, 0.33, 0.33, width + 0.1, TYRE))
        shapes.append(_create_wheel(0, sign * 0.31 * length, 0.33, 0.19, width + 0.14, hub))
    return shapes


def build_bicycle(rng: np.random.Generator) -> list[Shape]:
    """Return a parked bicycle."""
    paint = Material(rng.uniform(0.03, 0.6))
    joints = np.array([(0, -0.52, 0.34), (0, -0.1, 0.3), (0, -0.25, 0.92), (0, 0.38, 0.98), (0, 0.55, 0.34)])
    tubes = ((0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4))
    shapes: list[Shape] = [create_rod(joints[start], joints[end], 0.022, paint) for start, end in tubes]
    shapes.append(create_rod((-0.28, 0.36, 1.02), (0.28, 0.36, 1.02), 0.02, TYRE))
    shapes.append(create_rod((0, -0.33, 0.96), (0, -0.15, 0.96), 0.06, TYRE, taper=0.5))
    angles = np.linspace(0, 2 * np.pi, 8)
    rim = 0.34 * np.stack([0 * angles, np.cos(angles), np.sin(angles)], axis=1)
    for hub in joints[[0, 4]]:
        shapes += [create_rod(hub + rim[index], hub + rim[index + 1], 0.025, TYRE) for index in range(len(rim) - 1)]
    return shapes
