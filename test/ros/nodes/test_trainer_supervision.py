"""What an operator sees of trainer_node and how they stop it. One pair of processes serves all checks."""

import numpy as np
import pytest
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Classification
from visualization_msgs.msg import Marker, MarkerArray
from work_cell import LATCHED_QOS, WorkCell

STOP_TIMEOUT_S = 1.0


def get_tool_position(preview):
    position = [marker for marker in preview.markers if marker.ns == "ghost"][-1].pose.position
    return position.x, position.y, position.z


def start_when_released(cell, **parameters):
    assert cell.set_parameters(**parameters).successful
    session_number = cell.status.session_number + 1
    cell.ros.wait_until(lambda: cell.call_trigger("start").success)
    cell.ros.wait_until(lambda: cell.status.session_number == session_number)


def check_simulated_tf(ros):
    static_messages = ros.collect_messages(TFMessage, "tf_static", LATCHED_QOS)
    messages = ros.collect_messages(TFMessage, "tf", 1)
    ros.wait_until(lambda: static_messages and messages)
    assert [stamped.child_frame_id for stamped in static_messages[0].transforms] == ["flange", "wrist_camera_optical"]
    assert len(messages[0].transforms) == 6


def check_unheard_topic_blocks_start(cell):
    results = cell.ros.collect_messages(Classification, "trainer_node/result", LATCHED_QOS)
    assert "no message received on the stop topic" in cell.call_trigger("start").message
    assert not cell.call_trigger("identify").success
    cell.ros.wait_until(lambda: results)
    assert results[0].results[0].class_id == "none"


def check_preview_is_animated_in_place(cell, previews):
    cell.ros.wait_until(lambda: len(set(map(get_tool_position, previews))) > 2 or cell.status.has_ended)
    assert cell.status.state == "waiting"
    assert len({tuple((marker.ns, marker.id) for marker in preview.markers) for preview in previews}) == 1
    assert {marker.action for marker in previews[-1].markers} == {Marker.ADD}
    path_start = previews[0].markers[-1].points[0]
    offset = np.subtract((path_start.x, path_start.y, path_start.z), get_tool_position(previews[0]))
    assert np.linalg.norm(offset) < 0.2


@pytest.mark.slow
def test_trainer_previews_move_and_obeys_stop_topic(ros, tmp_path):
    cell = WorkCell(ros, tmp_path, view_count=2)
    previews = ros.collect_messages(MarkerArray, "preview/markers", LATCHED_QOS)
    cell.start_rig("-r", "/tf:=tf", "-r", "/tf_static:=tf_static")
    cell.start_trainer(trial="true", stop_topic="stop", stop_timeout=STOP_TIMEOUT_S)
    check_simulated_tf(ros)
    check_unheard_topic_blocks_start(cell)

    publisher = ros.node.create_publisher(Bool, "stop", 10)
    heartbeat = ros.node.create_timer(0.05, lambda: publisher.publish(Bool(data=False)))
    start_when_released(cell, step=True)
    check_preview_is_animated_in_place(cell, previews)
    heartbeat.cancel()
    assert "is silent" in cell.wait_for_session_end().message
    assert cell.list_events("goal") == []
    ros.wait_until(lambda: previews[-1].markers[0].action == Marker.DELETEALL)

    heartbeat.reset()
    cell.inject_fault("slow_motion", 3)
    start_when_released(cell, step=False)
    cell.wait_for_fault()
    publisher.publish(Bool(data=True))
    assert "stop requested" in cell.wait_for_session_end().message
    assert "_arc_across (1 of 4)" in cell.trainer.output

    status = ros.wait_for_diagnostics("trainer_node", lambda status: status["summary"].startswith("Halted"))
    assert status["sweeps done"] == 1
    cell.assert_at_rest()  # The stop has been released, or the summary would report it.
    assert len(cell.list_events("goal")) == 3
    assert cell.list_events("end")[-1]["transition"] == "canceled"
