from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from flow_recognition.ros.inputs.synchronizer import MAX_PENDING_MESSAGES, StampSynchronizer


def pop_ready_messages(synchronizer, required_topics=("mask",)):
    return list(iter(lambda: synchronizer.pop(required_topics), None))


@given(st.lists(st.integers(0, 3), max_size=20), st.data())
def test_synchronizer_matches_lossless_topics_for_any_stamps_and_arrival_order(stamps, data):
    synchronizer = StampSynchronizer(queue_depth=1)
    matches = []
    for index, stamp in enumerate(stamps):
        add_flow = partial(synchronizer.add_primary, stamp, index)
        add_mask = partial(synchronizer.add_secondary, "mask", stamp, index)
        for add_message in data.draw(st.permutations([add_flow, add_mask])):
            add_message()
            matches += pop_ready_messages(synchronizer)
    assert matches == [(index, {"mask": index}) for index in range(len(stamps))]


def test_synchronizer_releases_incomplete_primary_after_later_match():
    synchronizer = StampSynchronizer(queue_depth=2)
    synchronizer.add_primary(1, "flow 1")
    synchronizer.add_primary(2, "flow 2")
    assert pop_ready_messages(synchronizer) == []
    synchronizer.add_secondary("mask", 2, "mask 2")
    assert pop_ready_messages(synchronizer) == [("flow 1", {}), ("flow 2", {"mask": "mask 2"})]


def test_synchronizer_delays_primaries_without_loss_when_secondary_topic_is_inactive():
    synchronizer = StampSynchronizer(queue_depth=1)
    matches = []
    for stamp in range(100):
        synchronizer.add_primary(stamp, stamp)
        matches += pop_ready_messages(synchronizer)
    assert matches == [(stamp, {}) for stamp in range(100 - MAX_PENDING_MESSAGES)]
    assert len(pop_ready_messages(synchronizer, required_topics=())) == 1


def test_synchronizer_keeps_newest_messages_of_backlog():
    synchronizer = StampSynchronizer(queue_depth=2)
    for stamp in range(500):
        synchronizer.add_secondary("mask", stamp, stamp)
        synchronizer.add_primary(stamp, stamp)
    assert pop_ready_messages(synchronizer) == [(498, {"mask": 498}), (499, {"mask": 499})]
