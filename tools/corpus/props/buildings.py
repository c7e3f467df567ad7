"""Buildings."""

import numpy as np

from tools.corpus.props.primitives import create_box
from tools.corpus.rendering.materials import sample_light_source, sample_material, sample_print, sample_surface
from tools.corpus.rendering.textures import Pattern
from tools.corpus.scene import Shape

BUILDING_DEPTH_M = 8.0
GROUND_FLOOR_HEIGHT_M = 3.3


def build_building(rng: np.random.Generator, width_m: float, is_detailed: bool) -> list[Shape]:
    """Return a building whose facade lies in the plane y = 0 and faces +y.

    Args:
        is_detailed: Whether the ground floor has doors, shop windows, pillars, signs and awnings.
    """
    windows = sample_material(rng, Pattern.WINDOWS, (0.15, 0.8), (0.3, 0.7), (5.5, 9))
    wall = sample_surface(rng) if is_detailed else sample_print(rng, 6)
    y = -BUILDING_DEPTH_M / 2
    shapes: list[Shape] = [
        create_box((0, y, 0), (width_m, BUILDING_DEPTH_M, GROUND_FLOOR_HEIGHT_M), wall),
        create_box((0, y, GROUND_FLOOR_HEIGHT_M), (width_m, BUILDING_DEPTH_M + 0.3, rng.uniform(2, 15)), windows),
    ]
    if not is_detailed:
        return shapes
    bay_count = max(int(width_m / rng.uniform(1.8, 3.5)), 1)
    bay_width = width_m / bay_count
    pillar = sample_surface(rng)
    pillar_size = (rng.uniform(0.15, 0.6), rng.uniform(0.2, 0.8), GROUND_FLOOR_HEIGHT_M)
    has_pillars = rng.random() < 0.5
    for x in (np.arange(bay_count) + 0.5) * bay_width - width_m / 2:
        pane = sample_light_source(rng) if rng.random() < 0.06 else sample_print(rng, 3)
        if rng.random() < 0.3:
            shapes.append(create_box((x, 0, 0), (rng.uniform(0.7, 1.2), 0.1, 2.1), pane._replace(albedo=0.06)))
        else:
            shapes.append(create_box((x, 0, rng.uniform(0.3, 0.9)), (0.7 * bay_width, 0.1, 1.9), pane))
        if has_pillars:
            shapes.append(create_box((x + bay_width / 2, 0, 0), pillar_size, pillar))
        if rng.random() < 0.2:
            shapes.append(create_box((x, 0.7, 2.6), (bay_width, 1.4, 0.25), sample_surface(rng)))
        elif rng.random() < 0.25:
            shapes.append(create_box((x, 0.5, 2.5), (0.1, 0.8, rng.uniform(0.4, 1.5)), sample_print(rng)))
    return shapes
