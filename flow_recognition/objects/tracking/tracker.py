"""Multi-object tracking: data association of detections with tracks, merges, and track creation and deletion."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np

from flow_recognition.common.association import solve_assignment
from flow_recognition.common.box import compute_centre_distance, compute_gaps, get_longest_side
from flow_recognition.flow.field import FlowField
from flow_recognition.objects.descriptors.components import MAX_COMPONENTS
from flow_recognition.objects.tracking.detection import Detection
from flow_recognition.objects.tracking.track import ObjectTrack

MAX_TRACKS = MAX_COMPONENTS
_MAIN_TRACK_HYSTERESIS = 2
"""Another object must have this many times the area of the moving main object to replace it."""

# When two components are fragments of one object.
_MAX_LATERAL_GAP_RATIO = 0.25
"""The maximum gap beside a compact component, relative to its extent."""
_MAX_AXIAL_GAP_RATIO = 0.8
"""The maximum gap beyond the end of an elongated component, relative to its extent."""
_MAX_DISPLACEMENT_DIFFERENCE_RATIO = 0.6
"""The maximum difference between the displacements, relative to the larger one."""
_MAX_ROTATION_RATE_RAD_S = 0.5
"""A rotation at this rate explains a further difference."""
_SMALL_FRAGMENT_AREA_RATIO = 0.1
"""A nearby component under this fraction of an object's area is a fragment of it, however it moves."""


class ObjectTracker:
    """Maintains one track for each object in view.

    Attributes:
        tracks: The main object's track, followed by the others in the order of their ids.
    """

    def __init__(self) -> None:
        self.tracks: list[ObjectTrack] = []
        self._track_ids = count(1)

    def update(self, field: FlowField, detections: Sequence[Detection]) -> None:
        """Update the tracks with one frame's ``detections``, largest first. A restart of the stream ends all tracks."""
        for track in self.tracks:
            track.begin_frame(field)
        self.tracks = [track for track in self.tracks if field.interval and not track.has_expired(field)]
        if not detections:
            return
        matches = self._associate_detections(detections)
        unmatched_tracks = [track for track in self.tracks if track not in matches.values()]
        tracked_detections = [detections[index] for index in matches]
        for index, detection in enumerate(detections):
            matched_track = matches.get(index)
            merged_tracks = [track for track in unmatched_tracks if track.is_merged_into(detection)]
            unmatched_tracks = [track for track in unmatched_tracks if track not in merged_tracks]
            if matched_track and merged_tracks and matched_track.is_confirmed:
                _coast_merged_tracks([matched_track, *merged_tracks], detection)
            elif matched_track:
                matched_track.update_from_detection(detection, field)
            elif not any(_is_fragment_of(detection, other, field.interval) for other in tracked_detections):
                tracked_detections.append(detection)
                self.tracks.append(ObjectTrack(next(self._track_ids), detection, field))
        self._prune_tracks()

    def _associate_detections(self, detections: Sequence[Detection]) -> dict[int, ObjectTrack]:
        """Return the matched track by detection index. Confirmed tracks are matched before tentative ones."""
        confirmed_tracks = [track for track in self.tracks if track.is_confirmed]
        matches = _match_tracks(detections, confirmed_tracks)

        tentative_tracks = [track for track in self.tracks if not track.is_confirmed]
        unmatched_indices = [index for index in range(len(detections)) if index not in matches]
        unmatched_detections = [detections[index] for index in unmatched_indices]
        for unmatched_index, track in _match_tracks(unmatched_detections, tentative_tracks).items():
            matches[unmatched_indices[unmatched_index]] = track
        return matches

    def _prune_tracks(self) -> None:
        """Delete tentative tracks without a detection, and choose the main track.

        Beyond `MAX_TRACKS`, the smallest tracks without a detection are deleted too.
        """
        previous_main_track = self.tracks[0]

        def compute_priority(track: ObjectTrack) -> tuple[bool, float]:
            hysteresis = _MAIN_TRACK_HYSTERESIS if track is previous_main_track else 1
            return track.is_moving, track.last_detection.area * hysteresis

        live_tracks = [track for track in self.tracks if track.detection or track.is_confirmed]
        main_track, *other_tracks = sorted(live_tracks, key=compute_priority, reverse=True)
        other_tracks.sort(key=lambda track: track.detection is None)
        self.tracks = [main_track, *sorted(other_tracks[: MAX_TRACKS - 1], key=lambda track: track.id)]


def _match_tracks(detections: Sequence[Detection], tracks: Sequence[ObjectTrack]) -> dict[int, ObjectTrack]:
    """Return the optimal assignment, as the matched track by index in ``detections``."""
    costs = np.empty((len(detections), len(tracks)))
    for detection_index, detection in enumerate(detections):
        costs[detection_index] = [track.compute_association_cost(detection) for track in tracks]
    # The gate is spatial, and a cost within it has no upper limit. Saturating the costs at 1, the cost of no match,
    # accepts any pair in the gate, but keeps a good match from being given up for two poor ones.
    saturated_costs = 1 - np.exp(-costs)
    track_indices = solve_assignment(saturated_costs, gate=1)
    return {detection_index: tracks[track_index] for detection_index, track_index in track_indices.items()}


def _coast_merged_tracks(tracks: Sequence[ObjectTrack], merged_detection: Detection) -> None:
    max_object_area = max(track.last_detection.area for track in tracks)
    for track in tracks:
        track.coast_within(merged_detection, max_object_area)


def _is_fragment_of(fragment: Detection, parent: Detection, interval_s: float) -> bool:
    """Return whether two detections show one object.

    A thin or textureless part can be missing from an object's mask, and a shadow or a highlight can appear beside it.
    """
    gap_x, gap_y = compute_gaps(fragment.box, parent.box)
    if fragment.area < _SMALL_FRAGMENT_AREA_RATIO * parent.area:
        return max(gap_x, gap_y) <= _MAX_AXIAL_GAP_RATIO * get_longest_side(parent.box)
    is_near = any(
        gap_x <= _compute_max_gap(box.width, box.height) and gap_y <= _compute_max_gap(box.height, box.width)
        for box in (fragment.box, parent.box)
    )
    max_displacement = max(math.hypot(*fragment.displacement), math.hypot(*parent.displacement))
    rotation_tolerance = _MAX_ROTATION_RATE_RAD_S * interval_s * compute_centre_distance(fragment.box, parent.box)
    tolerance = _MAX_DISPLACEMENT_DIFFERENCE_RATIO * max_displacement + rotation_tolerance
    displacement_difference = math.hypot(*(fragment.displacement - parent.displacement))
    return is_near and displacement_difference <= tolerance


def _compute_max_gap(extent: float, perpendicular_extent: float) -> float:
    """Return the largest gap within one object, along an axis on which a component measures ``extent``."""
    elongation = max(extent - perpendicular_extent, 0)
    return _MAX_LATERAL_GAP_RATIO * extent + (_MAX_AXIAL_GAP_RATIO - _MAX_LATERAL_GAP_RATIO) * elongation
