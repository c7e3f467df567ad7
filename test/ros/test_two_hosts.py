"""Two cameras and their flow on one host, the tracker and the recognizer on another, and a link failure."""

from two_hosts import TwoHosts

from flow_recognition.sim.people.demo_clips import write_clip

QUEUE_DEPTH = 100  # So that a loaded machine delays frames instead of dropping them.
RECOGNITION_NODES = ("/door/tracker_node", "/table/recognizer_node")
IMAGE_TOPICS = ("/door/image_raw", "/table/image_raw")


def test_recognition_resumes_after_link_failure_without_image_traffic(demo_model, one_event, cutouts, tmp_path):
    write_clip(tmp_path / "event.mp4", one_event.frames)
    expected_labels = {"/door/events": one_event.events[0].label, "/table/objects": cutouts.name}
    with TwoHosts(tmp_path) as hosts:
        robot = hosts.robot
        workstation = hosts.workstation
        list_records = workstation.start_monitor(*expected_labels)
        workstation.start_node("tracker_node", "/door", model=demo_model, queue=QUEUE_DEPTH)
        workstation.start_node(
            "recognizer_node", "/table", model=cutouts.model, fov=30.0, distance=0.9, queue=QUEUE_DEPTH
        )
        robot.start_node("flow_node", "/door", queue=QUEUE_DEPTH)
        robot.start_node("flow_node", "/table", cells=12_000, queue=QUEUE_DEPTH)
        robot.start_node("camera_node", "/door", source=tmp_path / "event.mp4", loop=True)
        robot.start_node("camera_node", "/table", source=cutouts.clip, loop=True, speed=0.5)

        def wait_for_new_records(expected_values):
            """Wait until each topic or node has a new record with its expected value."""
            start_indices = {name: len(list_records(name)) for name in expected_values}

            def has_new_record(name):
                new_records = list_records(name)[start_indices[name] :]
                return any(value == expected_values[name] for value, _ in new_records)

            hosts.wait_until(lambda: all(map(has_new_record, expected_values)))

        wait_for_new_records(expected_labels)
        hosts.disconnect_link()
        wait_for_new_records(dict.fromkeys(RECOGNITION_NODES, "No input"))
        hosts.reconnect_link()
        wait_for_new_records(expected_labels)
        wait_for_new_records(dict.fromkeys(IMAGE_TOPICS, "flow_node"))

    end_times = [stamp_s for _, stamp_s in list_records("/door/events")]
    assert end_times == sorted(set(end_times))
    assert {label for label, _ in list_records("/door/events")} == {expected_labels["/door/events"]}
    assert {label for label, _ in list_records("/table/objects")} <= {cutouts.name, "none"}
    for image_topic in IMAGE_TOPICS:
        subscriber_names = {name for name, _ in list_records(image_topic)}
        # A node's name may be discovered after its subscription.
        assert subscriber_names - {"_NODE_NAME_UNKNOWN_"} == {"flow_node"}
