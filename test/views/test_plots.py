"""The posterior history, the posterior plot and the model plot."""

from itertools import chain

import numpy as np
import pytest
from tracks import build_translation_model

from flow_recognition import Box, Event, InputError
from flow_recognition.views.figures import save_figure
from flow_recognition.views.model_plot import MAX_PLOTTED_LABELS, plot_model
from flow_recognition.views.posterior_history import PosteriorHistory
from flow_recognition.views.posterior_plot import plot_posterior

IMAGE_SIZE = (160, 120)
FRAME_RATE_HZ = 25
INVALID_MATH_TEXT = r"$\x{$"


def make_labels(label_count):
    return [f"word {index}" for index in range(label_count)]


def test_posterior_history_merges_columns_without_losing_events(make_estimate):
    model = build_translation_model("a")
    event = Event("a", 12, 13, Box(1, 1, 1, 1), 0.9, 1)
    history = PosteriorHistory(model.labels, capacity=16)
    for frame_index in range(1000):
        overrides = {"phase": 0.99, "events": (event,)} if frame_index == 333 else {}
        history.add_estimate(make_estimate(model, frame_index / FRAME_RATE_HZ, **overrides), IMAGE_SIZE)
        assert len(history.columns) <= 16

    columns = history.columns
    assert sum(column.frame_count for column in columns) == 1000
    assert columns[-1].time == 999 / FRAME_RATE_HZ
    assert list(chain.from_iterable(column.events for column in columns)) == [event]
    assert max(column.completions[0] for column in columns) == pytest.approx(0.9)
    np.testing.assert_allclose([column.marginals.sum(axis=1) for column in columns], 0.9)


def test_posterior_plot_shows_most_probable_of_many_labels(make_estimate, tmp_path):
    model = build_translation_model(*make_labels(50), INVALID_MATH_TEXT)
    event = Event(INVALID_MATH_TEXT, 0, 0, Box(1, 1, 1, 1), 0.9, 1)
    history = PosteriorHistory(model.labels)
    history.add_estimate(make_estimate(model, label_index=50, events=(event,)), IMAGE_SIZE)

    figure = plot_posterior(history, title="$^$")
    save_figure(figure, tmp_path / "plot.png")

    row_captions = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    assert row_captions[:3] == ["none", "31 more", INVALID_MATH_TEXT]


def test_model_plot_shows_each_selected_label_once():
    model = build_translation_model(*make_labels(12))
    selected_labels = model.labels[3:10]
    basis_axes = plot_model(model, selected_labels).axes[::2]
    assert [axes.get_title("left") for axes in basis_axes] == selected_labels


def test_model_plot_rejects_too_many_labels():
    model = build_translation_model(*make_labels(MAX_PLOTTED_LABELS + 1))
    with pytest.raises(InputError, match="select fewer labels"):
        plot_model(model, model.labels)
