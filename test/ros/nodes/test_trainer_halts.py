"""Halts that need real processes. test/teaching/session/test_executor.py has the other causes.

One trainer and one rig serve all these tests, so each also shows that a session works after the one before it.
"""

import resource
import signal
from uuid import uuid4

import pytest
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from rclpy.duration import Duration
from ros_harness import RosHarness
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from work_cell import WorkCell

from flow_recognition.frames.sources import open_source
from flow_recognition.objects.geometry.sidecar import read_sidecar
from flow_recognition.teaching.robot.rig_file import read_rig
from flow_recognition.teaching.viewpoints.sweeps import FRAMES_PER_SWEEP

SECOND_SWEEP_GOAL = 4  # The goal's number. It follows a transit, a sweep and a transit.


@pytest.fixture(scope="module")
def shared_cell(tmp_path_factory):
    directory = tmp_path_factory.mktemp("halts")
    with RosHarness(directory) as ros:
        yield WorkCell(ros, directory).launch_nodes()


@pytest.fixture
def cell(shared_cell):
    shared_cell.name = uuid4().hex
    assert shared_cell.set_parameters(object_name=shared_cell.name, mode="new").successful
    yield shared_cell
    shared_cell.rig.send_signal(signal.SIGCONT)
    shared_cell.call_trigger("cancel")
    shared_cell.wait_for_session_end()
    shared_cell.inject_fault("")


def assert_halted(cell, expected_message, sweep_count=1):
    status = cell.wait_for_session_end()
    assert status.state == "halted"
    assert expected_message in status.message
    assert status.done_count == len(cell.list_clips(cell.name)) == sweep_count
    for clip in cell.list_clips(cell.name):
        assert len(list(open_source(clip))) == len(read_sidecar(clip).poses) == FRAMES_PER_SWEEP


def assert_cancelled(cell):
    cell.ros.wait_until(lambda: {"event": "end", "transition": "canceled"} in cell.list_events("end"))


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [("reject", "rejected the goal"), ("protective_stop", "aborted the goal (PATH_TOLERANCE_VIOLATED")],
)
def test_session_halts_when_controller_fails_goal(cell, fault, expected_message):
    cell.inject_fault(fault, 1)
    cell.start_session()
    assert_halted(cell, expected_message, sweep_count=0)
    cell.assert_at_rest()
    assert len(cell.list_events("goal")) == 1


def test_leftover_joint_state_publisher_is_named_and_gets_no_goal(cell):
    false_pose = {name: position + 0.3 for name, position in read_rig(cell.rig_file).home_positions.items()}
    node = cell.ros.create_node("joint_state_publisher")
    publisher = node.create_publisher(JointState, "joint_states", 10)

    def publish_false_pose():
        stamp = node.get_clock().now() + Duration(seconds=0.3)
        header = Header(stamp=stamp.to_msg())
        publisher.publish(JointState(header=header, name=list(false_pose), position=list(false_pose.values())))

    timer = node.create_timer(0.1, publish_false_pose)
    try:
        cell.ros.wait_until(publisher.get_subscription_count)
        cell.ros.spin_for(0.5)
        cell.start_session()
        assert_halted(
            cell, f"{cell.ros.namespace}/joint_state_publisher, {cell.ros.namespace}/sim_rig_node", sweep_count=0
        )
    finally:
        node.destroy_timer(timer)
        node.destroy_publisher(publisher)
    assert cell.list_events("goal") == []


def test_frozen_joint_states_halt_session_and_block_next_goal(cell):
    cell.inject_fault("freeze_positions", SECOND_SWEEP_GOAL)
    cell.start_session()
    assert_halted(cell, "joint_states disagrees with the")
    cell.start_session()
    assert "joint_states disagrees with the controller_state" in cell.wait_for_session_end().message
    assert len(cell.list_events("goal")) == SECOND_SWEEP_GOAL


def test_cancel_stops_arm_and_next_start_resumes(cell):
    cell.inject_fault("slow_motion", SECOND_SWEEP_GOAL)
    cell.start_session()
    cell.wait_for_fault()
    assert "a session is running" in cell.call_trigger("start").message
    assert not cell.call_trigger("identify").success
    assert not cell.set_parameters(object_name="other").successful
    assert cell.call_trigger("cancel").success
    assert_halted(cell, "cancelled")
    assert_cancelled(cell)
    cell.assert_at_rest()

    stop_positions = cell.receive_joint_positions()[0]
    (saved_clip,) = cell.list_clips(cell.name)
    saved_mtime_ns = saved_clip.stat().st_mtime_ns
    cell.inject_fault("")
    status = cell.run_session()
    first_goal = cell.list_events("goal")[0]
    assert first_goal["points"][0] == pytest.approx([stop_positions[name] for name in first_goal["names"]])
    assert status.done_count == status.total_count == len(cell.list_clips(cell.name)) > 4
    assert saved_clip.stat().st_mtime_ns == saved_mtime_ns
    assert not cell.call_trigger("cancel").success


def test_session_halts_when_goal_is_preempted(cell):
    rig = read_rig(cell.rig_file)
    client = ActionClient(cell.ros.node, FollowJointTrajectory, rig.action_name)
    cell.ros.wait_until(client.server_is_ready)
    cell.inject_fault("slow_motion", SECOND_SWEEP_GOAL)
    cell.start_session()
    cell.wait_for_fault()
    current_positions = cell.receive_joint_positions()[-1]
    joint_names = list(rig.home_positions)
    hold_point = JointTrajectoryPoint(
        positions=[current_positions[name] for name in joint_names], time_from_start=Duration(seconds=0.01).to_msg()
    )
    client.send_goal_async(
        FollowJointTrajectory.Goal(trajectory=JointTrajectory(joint_names=joint_names, points=[hold_point]))
    )
    assert_halted(cell, "preempted")
    assert cell.list_events("cancel") == []  # The other client's goal is not ours to cancel.


def test_goal_accepted_after_timeout_is_cancelled(cell):
    cell.inject_fault("delay_response", 1)
    cell.start_session()
    assert_halted(cell, "did not answer the goal", sweep_count=0)
    assert "has not confirmed the cancel" in cell.status.message
    cell.rig.send_signal(signal.SIGCONT)
    assert_cancelled(cell)
    cell.assert_at_rest()


def test_session_halts_when_disk_is_full(cell):
    cell.inject_fault("slow_motion", SECOND_SWEEP_GOAL)
    cell.start_session()
    cell.wait_for_fault()
    limits = resource.prlimit(cell.trainer.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(cell.trainer.pid, resource.RLIMIT_FSIZE, (8000, limits[1]))  # A sidecar fits, and no clip.
    cell.inject_fault("")
    cell.wait_for_session_end()
    resource.prlimit(cell.trainer.pid, resource.RLIMIT_FSIZE, limits)
    assert_halted(cell, "cannot be written")
    assert len(list((cell.output_directory / cell.name).iterdir())) == 3  # The clip, its sidecar and the marker file.
    cell.assert_at_rest()


def test_bad_sweep_is_repeated(cell):
    cell.inject_fault("drop_images_once", SECOND_SWEEP_GOAL)
    status = cell.run_session()
    assert status.done_count == status.total_count == len(cell.list_clips(cell.name))
    assert "Repeating the sweep" in cell.trainer.output


def test_session_halts_after_third_bad_sweep(cell):
    cell.inject_fault("repeat_images", SECOND_SWEEP_GOAL)
    cell.start_session()
    assert_halted(cell, "failed 3 times")
    assert "repeats its images" in cell.status.message
