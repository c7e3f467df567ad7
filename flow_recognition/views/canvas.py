"""OpenCV drawing primitives that scale with the image, and the colour coding of a flow field."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.common.box import Box
from flow_recognition.flow.field import STEPS_PER_CELL, FlowField

Colour = tuple[float, float, float]
"""Red, green and blue, in [0, 1]."""
Point = tuple[float, float]
"""x and y, in pixels."""

WHITE: Colour = (1, 1, 1)
GREY: Colour = (0.65, 0.65, 0.65)

_SUBPIXEL_BITS = 4
_SHORT_SIDE_PER_THICKNESS = 360
_ARROW_TIP_FRACTION = 0.22
_OUTLINE_COLOR: Colour = (0.1, 0.1, 0.1)
"""Lines have a dark outline, so that they contrast with both bright and dark backgrounds."""
_SHADOW_OFFSET_PX = 1

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_CAPTION_BACKGROUND: Colour = (0.1, 0.1, 0.1)
_TEXT_LINES_PER_SHORT_SIDE = 17
_MIN_LINE_HEIGHT_PX = 14
_UNIT_SCALE_LINE_HEIGHT_PX = 42
_BASELINE_FRACTION = 0.66

_FULL_SCALE_SPEED_HEIGHTS_PER_S = 0.5
"""The speed at full brightness, in image heights per second. A fixed scale keeps noise dark and frames comparable."""


class Canvas:
    """A BGR copy of a greyscale or BGR image, with drawing methods. Coordinates are in pixels.

    Attributes:
        image: (height, width, 3), BGR.
        line_height: The height of a caption, in pixels.
    """

    def __init__(self, background: NDArray[np.uint8]) -> None:
        is_gray = background.ndim == 2
        self.image = (
            np.asarray(cv2.cvtColor(background, cv2.COLOR_GRAY2BGR), np.uint8) if is_gray else background.copy()
        )
        self.height, self.width = background.shape[:2]
        short_side = min(self.height, self.width)
        self.line_height = max(round(short_side / _TEXT_LINES_PER_SHORT_SIDE), _MIN_LINE_HEIGHT_PX)
        self._thickness = max(round(short_side / _SHORT_SIDE_PER_THICKNESS), 1)
        is_small_image = self.line_height == _MIN_LINE_HEIGHT_PX
        self._bold_thickness = self._thickness if is_small_image else self._thickness + 1
        self._font_scale = self.line_height / _UNIT_SCALE_LINE_HEIGHT_PX

    def draw_points(self, x: NDArray[np.float32], y: NDArray[np.float32], colour: Colour) -> None:
        """Draw a small square with a drop shadow at each point that lies inside the image."""
        side = self._bold_thickness
        extent = side + _SHADOW_OFFSET_PX
        is_inside = (x >= 0) & (x <= self.width - extent) & (y >= 0) & (y <= self.height - extent)
        rows = y[is_inside].astype(int)
        columns = x[is_inside].astype(int)
        for shift, layer_color in ((_SHADOW_OFFSET_PX, _OUTLINE_COLOR), (0, colour)):
            for row_offset, column_offset in np.ndindex(side, side):
                self.image[rows + row_offset + shift, columns + column_offset + shift] = _to_bgr(layer_color)

    def draw_track(self, box: Box, caption: str, color: Colour, bar_fraction: float) -> None:
        """Draw the edges of `box`, and `caption` above its top left corner. See `draw_caption` for `bar_fraction`."""
        left = box.x - box.width / 2
        top = box.y - box.height / 2
        right = left + box.width
        bottom = top + box.height
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        self._draw_polylines([corners], color, self._bold_thickness, is_closed=True)
        self.draw_caption(caption, (left, top - self.line_height - self._thickness), color, bar_fraction)

    def draw_contours(self, mask: NDArray[np.uint8], scale: float, colour: Colour) -> None:
        """Draw the outer and inner contours of `mask`. `scale` is the width of a mask pixel, in image pixels."""
        mask_contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        image_contours = [(np.asarray(contour, float) + 0.5) * scale - 0.5 for contour in mask_contours]
        self._draw_polylines(image_contours, colour, self._thickness, is_closed=True)

    def draw_arrows(self, tails: Float64Array, vectors: Float64Array, color: Colour) -> None:
        """Draw an arrow for each row of `tails` and `vectors`, which have the shape (arrows, 2)."""
        tips = tails + vectors
        normals = vectors[:, ::-1] * (-1, 1)
        left_barbs = tips - _ARROW_TIP_FRACTION * (vectors + normals)
        right_barbs = tips - _ARROW_TIP_FRACTION * (vectors - normals)
        shafts = np.stack([tails, tips], axis=1)
        heads = np.stack([left_barbs, tips, right_barbs], axis=1)
        self._draw_polylines([*shafts, *heads], color, self._thickness, is_closed=False)

    def _draw_polylines(
        self, polylines: Sequence[Float64Array], color: Colour, thickness: int, is_closed: bool
    ) -> None:
        """Draw outlined polylines. All outlines come first, so that none covers a neighbouring line."""
        vertices = [np.rint(polyline * 2**_SUBPIXEL_BITS).astype(np.int32) for polyline in polylines]
        # OpenCV rounds a thickness above 1 up to an even number.
        outline_thickness = 2 if thickness == 1 else thickness + 2
        for bgr, layer_thickness in ((_to_bgr(_OUTLINE_COLOR), outline_thickness), (_to_bgr(color), thickness)):
            cv2.polylines(self.image, vertices, is_closed, bgr, layer_thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def draw_caption(self, text: str, top_left: Point, bar_colour: Colour, bar_fraction: float = 1) -> None:
        """Draw white `text` on a dark background, shifted into the image if necessary.

        A bar underlines the fraction `bar_fraction` of the caption's width.
        """
        (text_width, _), _ = cv2.getTextSize(text, _FONT, self._font_scale, self._thickness)
        height = self.line_height
        padding = height // 5
        bar_height = height // 7
        width = text_width + 2 * padding
        left = max(min(round(top_left[0]), self.width - width), 0)
        top = max(min(round(top_left[1]), self.height - height), 0)

        region = self.image[top : top + height, left : left + width]
        region[:] = _to_bgr(_CAPTION_BACKGROUND)
        region[height - bar_height :, : round(bar_fraction * width)] = _to_bgr(bar_colour)
        origin = (left + padding, top + round(_BASELINE_FRACTION * height))
        cv2.putText(self.image, text, origin, _FONT, self._font_scale, _to_bgr(WHITE), self._thickness, cv2.LINE_AA)


def _to_bgr(colour: Colour) -> tuple[int, ...]:
    """Return `colour` as 8-bit blue, green and red."""
    return tuple(round(255 * channel) for channel in reversed(colour))


def colourize_flow(field: FlowField) -> NDArray[np.uint8]:
    """Return a BGR image with one pixel per grid cell.

    Hue encodes direction (red is rightward, cyan is leftward), and brightness encodes speed.
    """
    image = np.zeros((*field.grid_shape, 3), np.uint8)
    if field.interval > 0 and field.mask.size:
        dx, dy = np.moveaxis(field.vectors.astype(np.float32), -1, 0)
        speed = np.hypot(dx, dy) / (STEPS_PER_CELL * field.grid_shape[0] * field.interval)
        direction_deg = np.degrees(np.arctan2(dy, dx)) % 360
        hue = direction_deg / 2  # OpenCV's 8-bit hue range is [0, 180).
        saturation = np.full_like(hue, 255)
        # The square root keeps slow motion (lips) visible beside fast motion (legs).
        brightness = 255 * np.sqrt(np.minimum(speed / _FULL_SCALE_SPEED_HEIGHTS_PER_S, 1))
        hsv = np.stack([hue, saturation, brightness], axis=-1).astype(np.uint8)
        image[field.grid_slices] = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
    return image
