"""The appearance record, its cues and its alignment, on drawn objects."""

import cv2
import numpy as np
import pytest

from flow_recognition.flow.field import FlowField
from flow_recognition.objects.descriptors.alignment import align_views
from flow_recognition.objects.descriptors.appearance import compute_appearance, get_appearance_records
from flow_recognition.objects.descriptors.cues import Cue, CueIndex, compute_keys
from flow_recognition.objects.model.silhouette import Silhouette

SIDE_PX = 96
DISC_MASK = cv2.circle(np.zeros((SIDE_PX, SIDE_PX), np.uint8), (48, 48), 34, 255, cv2.FILLED)
RED = (30, 40, 200)
BLUE = (200, 90, 30)
YELLOW = (40, 200, 220)


def draw_ball(body_color, mark_color=YELLOW, background_level=0):
    image = np.full((SIDE_PX, SIDE_PX, 3), body_color, np.uint8)
    image[25:45, 50:72] = mark_color
    image[56:62, 25:50] = 0
    image[DISC_MASK == 0] = background_level
    return image


def describe_image(image):
    field = FlowField.create_empty(0, 0.1, (SIDE_PX, SIDE_PX), 2)
    return np.concatenate([Silhouette.compute_descriptor(field, DISC_MASK), compute_appearance(image, DISC_MASK)])


def compute_cue_distances(first_image, second_image):
    return CueIndex.compare_pair(*compute_keys(np.array([describe_image(first_image), describe_image(second_image)])))


def test_color_cues_ignore_background():
    distances = compute_cue_distances(draw_ball(RED), draw_ball(RED, background_level=255))
    identical_distances = compute_cue_distances(draw_ball(RED), draw_ball(RED))
    np.testing.assert_array_equal(distances[Cue.COLOR :], identical_distances[Cue.COLOR :])


def test_color_cue_changes_less_with_exposure_than_with_paint():
    exposure_distances = compute_cue_distances(draw_ball(RED), draw_ball(RED) // 2)
    paint_distances = compute_cue_distances(draw_ball(RED), draw_ball(BLUE))
    assert exposure_distances[Cue.COLOR] < paint_distances[Cue.COLOR] - 3


@pytest.mark.parametrize(("level_offsets", "expected"), [((0, 0, 0), False), ((0, 0, 20), True)])
def test_record_tells_whether_image_has_color(level_offsets, expected):
    image = draw_ball((90, 90, 90), (200, 200, 200)) + np.array(level_offsets, np.uint8)
    assert get_appearance_records(describe_image(image)[None])["has_color"][0] == expected


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("column_step", [1, -1])
def test_alignment_finds_rotation_and_mirroring(quarter_turns, column_step):
    image = np.ascontiguousarray(np.rot90(draw_ball(RED), quarter_turns)[:, ::column_step])
    alignments = align_views(describe_image(image), describe_image(draw_ball(RED))[None])
    assert alignments.layout_distances[0] < -1.5
    assert alignments.chroma_distances[0] < -1.5


def test_spread_is_larger_for_object_whose_sides_differ():
    uniform_keys = compute_keys(np.array([describe_image(draw_ball(RED))] * 2))
    two_sided_keys = compute_keys(np.array([describe_image(draw_ball(color)) for color in (RED, BLUE)]))
    clips = np.array(["front", "back"])
    uniform_spread, two_sided_spread = CueIndex([uniform_keys, two_sided_keys], [clips, clips]).spreads[:, Cue.COLOR]
    assert two_sided_spread > uniform_spread + 3


def test_signature_of_outline_two_pixels_wide_is_not_empty():
    outline = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
    outline[10:80, 40:42] = 255
    assert Silhouette.compute_descriptor(FlowField.create_empty(0, 0.1, (SIDE_PX, SIDE_PX), 2), outline)[0].any()
