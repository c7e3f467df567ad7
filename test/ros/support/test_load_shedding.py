from flow_feed import FlowFeed
from vision_msgs.msg import Classification

from flow_recognition import FlowEstimator
from flow_recognition.ros.support.load_shedding import LoadShedder
from flow_recognition.sim.people.demo_scene import DemoScene


def test_load_shedder_ignores_isolated_late_frames():
    shedder = LoadShedder()
    budget_fractions = [shedder.update(is_behind) for is_behind in (True, False, True, False)]
    assert budget_fractions == [1, 1, 1, 1]


def test_load_shedder_reduces_budget_during_backlog_and_recovers():
    shedder = LoadShedder()
    backlog_fractions = [shedder.update(is_behind=True) for _ in range(20)]
    assert backlog_fractions == sorted(backlog_fractions, reverse=True)
    assert 0 < backlog_fractions[-1] < 0.2
    recovery_fractions = [shedder.update(is_behind=False) for _ in range(60)]
    assert recovery_fractions[-1] == 1


def test_tracker_node_reduces_sample_count_when_overloaded(ros, demo_model):
    estimator = FlowEstimator(silhouettes=False)
    fields = [estimator.update(frame) for frame in DemoScene(["walking"], size=(240, 135), pause=0.1)]
    feed = FlowFeed(ros)
    posteriors = ros.collect_messages(Classification, "events/posterior")
    ros.start_node("tracker_node", model=demo_model, silence=3600, samples=500_000)
    feed.wait_for_discovery()
    burst_size = 4
    for start_index in range(0, 60, burst_size):  # Each burst arrives while the tracker processes the previous one.
        posterior_count = len(posteriors)
        for field in fields[start_index : start_index + burst_size]:
            feed.publish_field(field)
        ros.wait_until(lambda previous_count=posterior_count: len(posteriors) > previous_count)
    diagnostics = ros.wait_for_diagnostics("tracker_node", lambda values: values.get("effort", 1) < 1)
    assert 0 < diagnostics["samples"] < 400_000
