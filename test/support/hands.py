"""Fast synthetic clips of a textured square, the hand, on a textured background.

A script is a list of waypoints `(duration_s, x, y)`. The hand moves to each in a straight line.
"""

import cv2
import numpy as np

from flow_recognition import Frame
from flow_recognition.frames.video.video_writer import write_video

REST_POSITION_PX = (50, 80)
RAISED_POSITION_PX = (50, 35)
IMAGE_SIZE_PX = (160, 120)
HAND_HALF_SIZE_PX = 14
TEXEL_SIZE_PX = 4
CIRCLE_RADIUS_PX = 22
WAYPOINTS_PER_CIRCLE = 20


def make_rest_script(duration_s):
    """Return a script that stays at the rest position."""
    return [(duration_s, *REST_POSITION_PX)]


def make_lift_script(hold_s=0.0, duration_s=0.5):
    """Return a script that raises, holds and lowers the hand. Raising and lowering each take `duration_s`."""
    return [(duration_s, *RAISED_POSITION_PX), (hold_s, *RAISED_POSITION_PX), (duration_s, *REST_POSITION_PX)]


def make_corner_script():
    """Return a script that moves right, up, and diagonally back."""
    return [(0.4, 105, 80), (0.4, 105, 40), (0.6, *REST_POSITION_PX)]


def make_circle_script(count):
    """Return a script of `count` one-second circles at constant speed, so that the motion energy has no minima."""
    rest_x, centre_y = REST_POSITION_PX
    centre_x = rest_x + CIRCLE_RADIUS_PX
    angles = np.arange(1, WAYPOINTS_PER_CIRCLE * count + 1) * 2 * np.pi / WAYPOINTS_PER_CIRCLE
    x_positions = centre_x - CIRCLE_RADIUS_PX * np.cos(angles)
    y_positions = centre_y - CIRCLE_RADIUS_PX * np.sin(angles)
    return [(1 / WAYPOINTS_PER_CIRCLE, x, y) for x, y in zip(x_positions, y_positions, strict=True)]


def make_exit_script():
    """Return a script that is larger and faster than any gesture, like a user's return to the keyboard."""
    return [(0.4, 130, 100), (0.4, 20, 20), (0.5, 140, 25)]


def make_texture(rng, width, height):
    """Return a smooth random grey image."""
    texels = rng.uniform(40, 220, (height // TEXEL_SIZE_PX, width // TEXEL_SIZE_PX))
    return cv2.resize(texels, (width, height))


def render_hand_frames(script, rate=15, seed=0):
    """Yield the frames of `script`, at `rate` frames per second."""
    rng = np.random.default_rng(seed)
    background = make_texture(rng, *IMAGE_SIZE_PX)
    hand_texture = make_texture(rng, 2 * HAND_HALF_SIZE_PX, 2 * HAND_HALF_SIZE_PX)
    durations, x_positions, y_positions = np.array([(0, *REST_POSITION_PX), *script]).T
    arrival_times = np.cumsum(durations)
    for time_s in np.arange(0, arrival_times[-1], 1 / rate):
        x = round(np.interp(time_s, arrival_times, x_positions))
        y = round(np.interp(time_s, arrival_times, y_positions))
        image = background.copy()
        rows = slice(y - HAND_HALF_SIZE_PX, y + HAND_HALF_SIZE_PX)
        columns = slice(x - HAND_HALF_SIZE_PX, x + HAND_HALF_SIZE_PX)
        image[rows, columns] = hand_texture
        yield Frame(image.astype(np.uint8), float(time_s))


def write_hand_clip(path, script, **render_options):
    """Write the frames of `script` to the video `path`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_video(path) as video:
        for frame in render_hand_frames(script, **render_options):
            video.write(frame.image, frame.time)
    return path
