"""In-place updates and deletion of markers."""

from itertools import combinations

from flow_recognition.messages.publishing.bag_sink import make_bag_message
from flow_recognition.messages.rviz.marker_builder import MarkerArrayBuilder, MarkerHistory
from flow_recognition.messages.timestamps import make_header_message

# Constants of `visualization_msgs/Marker`.
ADD = 0
DELETE = 2
DELETE_ALL = 3


def build_marker_array(track_count, **options):
    """Return a box and a caption for each track, followed by a title."""
    builder = MarkerArrayBuilder(make_bag_message, make_header_message(make_bag_message, 0, "camera"), **options)
    for track_index in range(track_count):
        builder.add_line("tracks", [(0, 0, 0), (1, 1, 1)], 0.1, (1, 1, 1))
        builder.add_text("tracks", f"track {track_index}", (0, 0, 0), 0.1)
    builder.add_text("title", "title", (0, 0, 0), 0.1)
    return builder.to_message()


def compute_displayed_keys(marker_arrays):
    """Return the namespaces and IDs that a viewer displays after it has received `marker_arrays`."""
    displayed_keys = set()
    for marker_array in marker_arrays:
        for marker in marker_array.markers:
            assert marker.action in (ADD, DELETE)
            if marker.action == ADD:
                displayed_keys.add((marker.ns, marker.id))
            else:
                displayed_keys.discard((marker.ns, marker.id))
    return displayed_keys


def test_marker_ids_do_not_depend_on_other_markers():
    assert compute_displayed_keys([build_marker_array(1)]) < compute_displayed_keys([build_marker_array(3)])


def test_history_leaves_no_stale_marker_after_dropped_messages():
    track_counts = [1, 3, 2, 0, 0, 1]
    history = MarkerHistory(make_bag_message)
    marker_arrays = [build_marker_array(track_count) for track_count in track_counts]
    for marker_array in marker_arrays:
        history.append_deletions(marker_array)
    for earlier_index, later_index in combinations(range(len(track_counts)), 2):
        displayed_keys = compute_displayed_keys([marker_arrays[earlier_index], marker_arrays[later_index]])
        assert displayed_keys == compute_displayed_keys([build_marker_array(track_counts[later_index])])


def test_persistent_markers_replace_those_of_earlier_process():
    assert [marker.action for marker in build_marker_array(0, lifetime_s=0).markers] == [DELETE_ALL, ADD]
