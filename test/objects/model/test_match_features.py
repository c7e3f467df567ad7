"""The agreement between the match features and the scorer's weights file."""

import numpy as np
import pytest

from flow_recognition.errors import InputError
from flow_recognition.objects.model.match_features import FEATURE_NAMES
from flow_recognition.objects.model.scorer_weights import load_scorer_weights, save_scorer_weights
from flow_recognition.objects.model.silhouette import SCORER_WEIGHTS_PATH


def test_shipped_scorer_has_one_input_for_each_feature():
    weights = load_scorer_weights(SCORER_WEIGHTS_PATH, FEATURE_NAMES)
    assert len(weights["first"]) == len(weights["direct"]) == len(FEATURE_NAMES)


def test_scorer_weights_round_trip(tmp_path):
    path = tmp_path / "scorer.npz"
    save_scorer_weights(load_scorer_weights(SCORER_WEIGHTS_PATH, FEATURE_NAMES), path, FEATURE_NAMES)
    np.testing.assert_equal(
        load_scorer_weights(path, FEATURE_NAMES), load_scorer_weights(SCORER_WEIGHTS_PATH, FEATURE_NAMES)
    )


@pytest.mark.parametrize(
    "name_arrays",
    [{"feature_names": FEATURE_NAMES[::-1]}, {"feature_names": FEATURE_NAMES[:-1]}, {}],
    ids=["reordered", "truncated", "missing"],
)
def test_scorer_with_other_feature_names_raises_input_error(tmp_path, name_arrays):
    path = tmp_path / "scorer.npz"
    np.savez(path, **load_scorer_weights(SCORER_WEIGHTS_PATH, FEATURE_NAMES), **name_arrays)
    with pytest.raises(InputError, match=r"trained on the features .* make weights"):
        load_scorer_weights(path, FEATURE_NAMES)
