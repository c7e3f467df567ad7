"""The labels of the corpus, and the classes of the two classification heads that are trained on them."""

import numpy as np

from flow_recognition.events.model.classifier import FIRST_EVENT_CLASS
from tools.corpus.hands.gestures import GESTURE_LABELS

ASPECT = 0.7
"""Width over height of the built-in model's windows."""

PHASE_CLASS_COUNTS = {"running": 6, "stop": 4, "swipe_left": 5, "swipe_right": 5, "walking": 6, "wave": 6}
"""The labels of the built-in model."""
CLASS_OFFSETS = np.cumsum([FIRST_EVENT_CLASS, *PHASE_CLASS_COUNTS.values()])
GAIT_LABELS = "walking", "running"
BODY_LABELS = *GAIT_LABELS, "standing", "cycling"
"""The labels whose box is the whole body. That of the others is the region that a hand sweeps."""

CORPUS_LABELS = tuple(dict.fromkeys([*BODY_LABELS, *GESTURE_LABELS, "other"]))
AUXILIARY_PHASE_COUNT = 3
AUXILIARY_CLASS_COUNT = 1 + AUXILIARY_PHASE_COUNT * len(CORPUS_LABELS)
"""The auxiliary head tells all corpus labels apart, so that the embedding also serves the events that users train."""

MIRRORED_LABELS = {"swipe_left": "swipe_right", "swipe_right": "swipe_left"}
"""The labels that differ from their mirror image's."""
