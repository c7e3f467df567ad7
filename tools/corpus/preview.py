"""Contact sheets for the visual inspection of rendered scenes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tools.corpus.rendering.renderer import RenderedScene

CELL_SIZE = (320, 240)
ACTIVE_COLOUR = (0, 255, 0)
INACTIVE_COLOUR = (255, 160, 0)
OCCLUDED_COLOUR = (255, 0, 0)


def _draw_frame(scene: RenderedScene, frame: int) -> NDArray[Any]:
    image = cv2.cvtColor(cv2.resize(scene.images[frame], CELL_SIZE), cv2.COLOR_GRAY2RGB)
    scale = np.divide(CELL_SIZE, scene.images.shape[:0:-1])
    for annotation in scene.annotations:
        centre, size = annotation.boxes[frame].reshape(2, 2) * scale
        if annotation.visible_fractions[frame] == 0 or np.isnan(centre).any():
            continue
        colour = INACTIVE_COLOUR if np.isnan(annotation.phases[frame]) else ACTIVE_COLOUR
        if annotation.visible_fractions[frame] < 0.5:
            colour = OCCLUDED_COLOUR
        left, top = (centre - size / 2).astype(int).tolist()
        cv2.rectangle(image, (left, top), (centre + size / 2).astype(int).tolist(), colour)
        cv2.putText(image, annotation.label, (max(left, 0), max(top - 2, 10)), cv2.FONT_HERSHEY_PLAIN, 0.8, colour)
        if annotation.hand is not None:
            for point in np.nan_to_num(annotation.hand[frame] * scale).astype(int).tolist():
                cv2.circle(image, point, 2, colour, cv2.FILLED)
    return np.asarray(image)


def write_contact_sheet(rendered_scenes: Iterable[RenderedScene], path: Path | str, frame_count: int = 5) -> None:
    """Write one row of `frame_count` frames for every scene.

    A box is green while its activity has a phase, orange otherwise, and red if less than half is visible.
    """
    rows = []
    for scene in rendered_scenes:
        frames = (np.arange(frame_count) + 0.5) * len(scene.images) / frame_count
        rows.append(np.hstack([_draw_frame(scene, int(frame)) for frame in frames]))
    Image.fromarray(np.vstack(rows)).save(path)
