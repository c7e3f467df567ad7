"""The event overlay."""

import numpy as np
import pytest
from tracks import build_translation_model

from flow_recognition import Belief, Box, Event
from flow_recognition.flow.field import FlowField
from flow_recognition.views.event_overlay import draw_estimate
from flow_recognition.views.object_overlay import draw_belief
from flow_recognition.views.style import get_label_colour

BACKGROUND_GREY = 128
ORANGE_BGR = [0, 128, 255]
MIN_CONTRAST = 150


@pytest.mark.parametrize(("width", "height"), [(160, 120), (641, 479), (1920, 1080)])
def test_overlay_draws_box_at_track_position(make_estimate, width, height):
    image = np.full((height, width), BACKGROUND_GREY, np.uint8)
    box = Box(width // 2, height // 2, height // 3, height // 3)
    estimate = make_estimate(build_translation_model("a", "b"), box=box, label_index=1)

    overlay = draw_estimate(image, estimate, [])

    assert overlay.shape == (height, width, 3)
    assert overlay.dtype == np.uint8
    rows, columns = np.nonzero((overlay != BACKGROUND_GREY).any(axis=2))
    assert columns.min() == pytest.approx(box.x - box.width / 2, abs=4)
    assert rows.max() == pytest.approx(box.y + box.height / 2, abs=4)
    assert (image == BACKGROUND_GREY).all()


@pytest.mark.parametrize("box", [Box(-500, -500, 40, 40), Box(8, 8, 0.1, 0.1), Box(16, 16, 300, 300)])
def test_overlay_accepts_extreme_box_and_label_on_smallest_image(make_estimate, box):
    estimate = make_estimate(build_translation_model("ü手" * 50), box=box)
    assert draw_estimate(np.zeros((16, 16), np.uint8), estimate, []).any()


@pytest.mark.parametrize(("time", "is_listed"), [(1.5, True), (9, False)])
def test_overlay_lists_completed_event_until_it_expires(make_estimate, time, is_listed):
    event = Event("a", 0, 1, Box(1, 1, 1, 1), 0.9, 1)
    estimate = make_estimate(build_translation_model("a"), time, probability=0)
    overlay = draw_estimate(np.zeros((120, 160), np.uint8), estimate, [event])
    assert overlay.any() == is_listed


def test_overlay_draws_samples_in_label_colour(make_estimate):
    estimate = make_estimate(build_translation_model("a", "b"), label_index=1, probability=0.4)
    overlay = draw_estimate(np.zeros((120, 160), np.uint8), estimate, [])
    centre_rgb = overlay[60, 80, ::-1] / 255
    assert centre_rgb == pytest.approx(get_label_colour(1), abs=0.01)


def test_overlay_keeps_source_color(make_estimate):
    image = np.full((120, 160, 3), ORANGE_BGR, np.uint8)
    overlay = draw_estimate(image, make_estimate(build_translation_model("a")), [])
    assert overlay[0, 0].tolist() == ORANGE_BGR
    assert (overlay != image).any()
    assert (image == ORANGE_BGR).all()


@pytest.mark.parametrize("background_gray", [0, 255])
@pytest.mark.parametrize(("show_samples", "show_arrows"), [(True, False), (False, True), (False, False)])
def test_overlay_layers_contrast_with_background_unless_hidden(
    make_estimate, background_gray, show_samples, show_arrows
):
    image = np.full((120, 160), background_gray, np.uint8)
    estimate = make_estimate(build_translation_model("a"))
    overlay = draw_estimate(image, estimate, [], show_samples=show_samples, show_arrows=show_arrows)
    box_interior = overlay[44:76, 64:96].astype(int)
    contrast = np.abs(box_interior - background_gray).max()
    if show_samples or show_arrows:
        assert contrast > MIN_CONTRAST
    else:
        assert contrast == 0


def test_event_and_object_tracks_are_drawn_alike(make_estimate):
    image = np.zeros((480, 640), np.uint8)
    box = Box(400, 200, 100, 100)
    estimate = make_estimate(build_translation_model("a"), box=box, phase=0.9, probability=0.9)
    belief = Belief(["a"], 0, np.array([0.9]), "a", False, 1, None, estimate.tracks[0].id, box)
    event_overlay = draw_estimate(image, estimate, [], show_samples=False, show_arrows=False)
    object_overlay = draw_belief(image, FlowField.create_empty(0, 0.1, (640, 480), 4), belief)
    assert event_overlay.any()
    np.testing.assert_array_equal(event_overlay[:300], object_overlay[:300])
