"""The label filter and the per-label thresholds."""

import pytest
from tracks import build_translation_model

from flow_recognition import InputError, TrackerSettings
from flow_recognition.events.tracking.label_thresholds import resolve_label_thresholds

MODEL = build_translation_model("wave", "stop")


@pytest.mark.parametrize(
    ("settings", "expected_thresholds"),
    [
        (TrackerSettings(), {"wave": 0.5, "stop": 0.5}),
        (TrackerSettings(enabled_labels=" Stop, "), {"stop": 0.5}),
        (TrackerSettings(threshold=0.7, label_thresholds="WAVE = 0.2"), {"wave": 0.2, "stop": 0.7}),
        (TrackerSettings(enabled_labels="stop", label_thresholds="wave=0.2,stop=0"), {"stop": 0.5}),
    ],
)
def test_label_threshold_overrides_common_threshold_of_enabled_label(settings, expected_thresholds):
    assert resolve_label_thresholds(MODEL, settings) == expected_thresholds


@pytest.mark.parametrize("arguments", [{"enabled_labels": "wave,wvae"}, {"label_thresholds": "wvae=0.5"}])
def test_unknown_label_error_lists_valid_labels(arguments):
    with pytest.raises(InputError, match="unknown label 'wvae'; the model has wave, stop"):
        resolve_label_thresholds(MODEL, TrackerSettings(**arguments))


@pytest.mark.parametrize("text", ["wave", "0.5", "wave=", "wave=80", "wave=nan", "wave:0.5", "wave=0,5"])
def test_malformed_threshold_error_gives_syntax(text):
    with pytest.raises(InputError, match="write LABEL=THRESHOLD"):
        resolve_label_thresholds(MODEL, TrackerSettings(label_thresholds=text))
