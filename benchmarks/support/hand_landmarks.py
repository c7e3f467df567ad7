"""The baseline for hand gestures: MediaPipe's hand landmarks in five frames of a clip, and an extra-trees classifier.

Usage: ``PYTHON hand_landmarks.py TEST.csv TRAINING.csv...`` prints one line of JSON per training file.

This script runs in a separate environment (``benchmarks/mediapipe.txt``), so it imports nothing from the project.
"""

import csv
import json
import sys
from pathlib import Path
from time import process_time

import cv2
import mediapipe
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

_FRAME_POSITIONS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The sampled frames, as fractions of the clip's length."""
_LANDMARK_COUNT = 21
_WRIST_INDEX = 0
_MIN_DETECTION_CONFIDENCE = 0.3
_TREE_COUNT = 500


class LandmarkExtractor:
    """Computes the feature vector of a clip once, from its colour frames.

    Attributes:
        frame_count: The number of frames that MediaPipe has processed.
        cpu_time_s: MediaPipe's CPU time for them, summed over its threads.
    """

    def __init__(self) -> None:
        self.frame_count = 0
        self.cpu_time_s = 0.0
        self._features_by_clip: dict[Path, np.ndarray] = {}
        self._detector = mediapipe.solutions.hands.Hands(
            static_image_mode=True, max_num_hands=1, min_detection_confidence=_MIN_DETECTION_CONFIDENCE
        )

    def extract_features(self, clip: Path) -> np.ndarray:
        """Return the feature vector of the hand in the sampled frames of `clip`."""
        if clip not in self._features_by_clip:
            images = _read_rgb_images(clip)
            hands = [self._detect_landmarks(images[int(position * len(images))]) for position in _FRAME_POSITIONS]
            self._features_by_clip[clip] = _encode_hands(hands)
        return self._features_by_clip[clip]

    def _detect_landmarks(self, image: np.ndarray) -> np.ndarray | None:
        """Return one hand's landmarks with shape (21, 3), in normalized image coordinates, or None."""
        start_time = process_time()
        hands = self._detector.process(image).multi_hand_landmarks
        self.cpu_time_s += process_time() - start_time
        self.frame_count += 1
        if not hands:
            return None
        return np.array([(point.x, point.y, point.z) for point in hands[0].landmark])


def _read_rgb_images(clip: Path) -> list[np.ndarray]:
    capture = cv2.VideoCapture(str(clip))
    images = []
    while capture.grab():
        _, image = capture.retrieve()
        images.append(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    if not images:
        sys.exit(f"{clip} has no readable frame")
    return images


def _encode_hands(hands: list[np.ndarray | None]) -> np.ndarray:
    """Return the displacements of the hand and of its landmarks from their means, and its normalized poses.

    A frame without a hand takes the landmarks of the nearest frame that has one. A clip without any gives zeros.
    """
    detected_indices = [index for index, hand in enumerate(hands) if hand is not None]
    landmarks = np.zeros((len(hands), _LANDMARK_COUNT, 3))
    poses = np.zeros_like(landmarks)
    if detected_indices:
        for index in range(len(hands)):
            distances = np.abs(np.subtract(detected_indices, index))
            landmarks[index] = hands[detected_indices[distances.argmin()]]
            offsets = landmarks[index] - landmarks[index, _WRIST_INDEX]
            poses[index] = offsets / np.abs(offsets).max()
    displacements = landmarks - landmarks.mean(axis=0)
    return np.concatenate([displacements.mean(axis=1), displacements, poses], axis=None)


def _load_samples(labels_path: Path, extractor: LandmarkExtractor) -> tuple[list[np.ndarray], list[str]]:
    """Return the feature vectors and the labels of the clips in a labels file."""
    with labels_path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    features = [extractor.extract_features(labels_path.parent / row["file"]) for row in rows]
    return features, [row["label"] for row in rows]


def main() -> None:
    """Print the predicted label of every test clip, and the CPU time per frame, for every training file."""
    test_path, *training_paths = map(Path, sys.argv[1:])
    extractor = LandmarkExtractor()
    test_features, _ = _load_samples(test_path, extractor)
    frame_time_s = extractor.cpu_time_s / extractor.frame_count
    for training_path in training_paths:
        classifier = ExtraTreesClassifier(_TREE_COUNT, random_state=0)
        classifier.fit(*_load_samples(training_path, extractor))
        predictions = classifier.predict(test_features).tolist()
        print(json.dumps({"predictions": predictions, "frame_time_s": frame_time_s}))


if __name__ == "__main__":
    main()
