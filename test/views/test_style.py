"""Label colours."""

import numpy as np
from scipy.spatial.distance import pdist

from flow_recognition.views.style import get_label_colour

COLOURS = np.array([get_label_colour(index) for index in range(256)])


def test_label_colours_are_in_unit_range():
    assert 0 <= COLOURS.min() < COLOURS.max() <= 1


def test_first_label_colours_are_well_separated():
    assert pdist(COLOURS[:8]).min() > 0.25


def test_label_colours_are_unique():
    assert pdist(COLOURS).min() > 0
