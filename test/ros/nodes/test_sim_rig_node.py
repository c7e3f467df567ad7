"""sim_rig_node as an action server. test/sim/test_controller.py has the controller's unit tests."""

import pytest
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from work_cell import LATCHED_QOS, WorkCell

from flow_recognition.messages.timestamps import SECOND_NS, convert_stamp_to_ns
from flow_recognition.teaching.robot.rig_file import read_rig
from flow_recognition.teaching.robot.urdf_xml import read_urdf_text


def test_server_rejects_preempts_cancels_and_accelerates_goals(ros, tmp_path):
    cell = WorkCell(ros, tmp_path)
    rig = read_rig(cell.rig_file)
    ros.start_node("sim_rig_node", rig=cell.rig_file, time_factor=1000, joint_rate=10, sparing="true")
    joint_states = ros.collect_messages(JointState, "joint_states")
    images = ros.collect_messages(Image, "wrist/image_raw")
    camera_infos = ros.collect_messages(CameraInfo, "wrist/camera_info")
    client = ActionClient(ros.node, FollowJointTrajectory, rig.action_name)
    ros.wait_until(lambda: client.server_is_ready() and images and camera_infos and joint_states)
    assert (images[0].width, images[0].height) == (320, 240)
    assert images[0].encoding == "bgr8"
    assert camera_infos[0].k[2] == 159.5

    def wait_for_result(future):
        ros.wait_until(future.done)
        return future.result()

    def send_goal(duration_s, joint_names=tuple(rig.home_positions)):
        target_positions = [value + 0.1 for value in rig.home_positions.values()]
        point = JointTrajectoryPoint(positions=target_positions, time_from_start=Duration(seconds=duration_s).to_msg())
        goal = FollowJointTrajectory.Goal(trajectory=JointTrajectory(joint_names=joint_names, points=[point]))
        return wait_for_result(client.send_goal_async(goal))

    assert not send_goal(1, joint_names=["other"]).accepted
    assert cell.set_parameters("sim_rig_node", speed_scaling=0).successful
    first_goal = send_goal(1)
    second_goal = send_goal(1)
    preempted = wait_for_result(first_goal.get_result_async())
    assert (preempted.status, preempted.result.error_code) == (GoalStatus.STATUS_ABORTED, -1)
    second_goal.cancel_goal_async()
    cancelled = wait_for_result(second_goal.get_result_async())
    assert (cancelled.status, cancelled.result.error_code) == (GoalStatus.STATUS_CANCELED, 0)
    assert list(joint_states[-1].position) == list(rig.home_positions.values())

    assert cell.set_parameters("sim_rig_node", speed_scaling=1).successful
    long_goal = send_goal(90)  # In real time this would exceed the harness's timeout of 60 s.
    assert wait_for_result(long_goal.get_result_async()).status == GoalStatus.STATUS_SUCCEEDED
    ros.wait_until(lambda: joint_states[-1].position[0] == pytest.approx(rig.joints[0].home_position + 0.1))
    assert (
        convert_stamp_to_ns(joint_states[-1].header.stamp) - convert_stamp_to_ns(joint_states[0].header.stamp)
        >= 90 * SECOND_NS
    )


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_node_publishes_urdf_that_is_not_utf8(ros, tmp_path, encoding):
    cell = WorkCell(ros, tmp_path)
    urdf_text = read_urdf_text(read_rig(cell.rig_file)) + "<!-- 90° -->"
    urdf_path = tmp_path / "encoded.urdf"
    urdf_path.write_bytes(urdf_text.encode(encoding))
    cell.edit_rig(lambda rig: rig["arm"].update(urdf=str(urdf_path)))
    descriptions = ros.collect_messages(String, "robot_description", LATCHED_QOS)
    ros.start_node("sim_rig_node", rig=cell.rig_file)
    ros.wait_until(lambda: descriptions)
    assert descriptions[0].data == urdf_text


def test_absolute_action_name_is_rejected(ros, tmp_path):
    rig = WorkCell(ros, tmp_path).edit_rig(lambda rig: rig["arm"].update(action=f"{ros.namespace}/arm"))
    node = ros.start_node("sim_rig_node", rig=rig)
    assert ros.wait_for_exit(node) == 1
    assert "could reach a real arm" in node.output
