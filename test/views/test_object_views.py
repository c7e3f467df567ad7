"""The object overlay, the belief history and the belief plot."""

from dataclasses import replace

import numpy as np
import pytest

from flow_recognition import Belief, Box
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.tracking.detection import Detection
from flow_recognition.views.belief_plot import plot_beliefs
from flow_recognition.views.figures import save_figure
from flow_recognition.views.object_overlay import draw_belief
from flow_recognition.views.posterior_history import BeliefHistory
from flow_recognition.views.style import get_label_colour

# Matplotlib drops a legend entry that starts with "_", and fails on invalid math text.
SPECIAL_NAMES = ("_a", r"$\x{$", "c")


def make_belief(probabilities, time=0.0, frame_count=1, detection=None, names=("a", "b"), track_id=1):
    label = names[np.argmax(probabilities)] if max(probabilities) > 0.5 else None
    box = detection.box if detection else None
    return Belief(
        list(names), time, np.array(probabilities, float), label, False, frame_count, detection, track_id, box
    )


@pytest.fixture
def belief_figure():
    posteriors = [[0.3, 0.3, 0.3], [0.7, 0.2, 0], [0.1, 0.1, 0], [0, 0.8, 0], [0, 1, 0]]
    beliefs = [
        make_belief(posterior, time=index, frame_count=index, names=SPECIAL_NAMES)
        for index, posterior in enumerate(posteriors)
    ]
    return plot_beliefs(beliefs, entropy_threshold=0.1, decision_time=4)


@pytest.mark.parametrize("cell_px", [2, 5, 12])
def test_overlay_draws_contour_and_box_at_object_position(cell_px):
    mask_scale = cell_px / 2
    image = np.zeros((120 * cell_px, 160 * cell_px), np.uint8)
    mask = np.zeros((240, 320), np.uint8)
    mask[100:160, 200:280] = 255
    box = Box(240 * mask_scale, 130 * mask_scale, 100 * mask_scale, 80 * mask_scale)
    belief = make_belief([0, 1], detection=Detection(mask, box, 0, 0, None))
    field = FlowField.create_empty(0, 0.1, image.shape[::-1], cell_px)

    overlay = draw_belief(image, field, belief)

    # Erase the captions, whose text is as white as the contour.
    overlay[:, : 90 * cell_px] = 0
    overlay[: round(90 * mask_scale) - 1] = 0
    rows, columns = np.nonzero(overlay.min(axis=2) > 200)
    contour_bounds = np.array([rows.min(), rows.max(), columns.min(), columns.max()]) / mask_scale
    assert contour_bounds == pytest.approx([100, 160, 200, 280], abs=2)
    top_edge_rgb = overlay[round(90 * mask_scale), round(240 * mask_scale), ::-1] / 255
    assert top_edge_rgb == pytest.approx(get_label_colour(1), abs=0.1)
    assert not image.any()


def test_overlay_accepts_long_name_on_smallest_image():
    image = np.zeros((16, 16), np.uint8)
    field = FlowField.create_empty(0, 0.1, (16, 16), 1)
    belief = make_belief([0.9, 0.1], names=("ü手" * 50, "b"))
    assert draw_belief(image, field, belief).any()


def test_belief_history_subsamples_evenly_within_capacity():
    history = BeliefHistory(capacity=16)
    beliefs = [make_belief([0.5, 0.5], time) for time in range(1000)]
    forwarded_beliefs = list(history.record_beliefs(beliefs))
    assert len(forwarded_beliefs) == 1000
    assert [belief.time for belief in history.beliefs] == list(range(0, 1000, 64))
    assert history.latest_time == 999


def test_belief_plot_annotates_each_map_hypothesis(belief_figure):
    _, entropy_axes = belief_figure.axes
    assert [text.get_text() for text in entropy_axes.texts] == ["_a", "(unknown)", r"$\x{$"]


def test_belief_plot_renders_names_literally(belief_figure, tmp_path):
    posterior_axes, _ = belief_figure.axes
    legend_texts = [text.get_text() for text in posterior_axes.get_legend().get_texts()]
    assert legend_texts == [r"$\x{$", "_a", "(unknown)", "1 more"]
    path = tmp_path / "plot.png"
    save_figure(belief_figure, path)
    assert path.stat().st_size > 0


def test_belief_plot_separates_simultaneous_tracks():
    beliefs = []
    for index in range(6):
        secondary_belief = make_belief([0.1, 0.8], time=index, frame_count=index, track_id=2)
        primary_belief = make_belief([0.9, 0], time=index)
        beliefs.append(replace(primary_belief, others=(secondary_belief,)))
    left_axes, right_axes, *_ = plot_beliefs(beliefs, entropy_threshold=0.1).axes
    assert left_axes.get_title("left").startswith("Track 1")
    assert right_axes.get_title("left").startswith("Track 2")
    assert len(left_axes.lines[0].get_xdata()) == 6
    assert len(right_axes.lines[0].get_xdata()) == 3
