"""trainer_node from its launch to its end, against sim_rig_node in another process."""

import signal

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage
from work_cell import LATCHED_QOS, VIEW_COUNT, WorkCell

from flow_recognition.objects.geometry.sidecar import read_sidecar
from flow_recognition.teaching.robot.rig_file import read_rig
from flow_recognition.teaching.viewpoints.sweeps import SWEEP_HALF_ANGLE_RAD, SWEEP_KINDS, compute_view_directions

TURNTABLE = {
    "action": "turntable_controller/follow_joint_trajectory",
    "joint": "platter",
    "diameter_m": 0.2,
    "range_deg": [-200, 200],
    "velocity_deg_s": 180,
    "acceleration_deg_s2": 360,
    "home_deg": 0,
}


@pytest.fixture
def cell(ros, tmp_path):
    return WorkCell(ros, tmp_path)


def assert_evenly_spaced(clips):
    """Assert equal angles between frames, within the resolution of a camera at 10 Hz."""
    assert clips
    for sidecar in map(read_sidecar, clips):
        step_angles = np.linalg.norm(np.diff(sidecar.poses[:, :3, 3], axis=0), axis=1) / sidecar.distance
        assert step_angles == pytest.approx(SWEEP_HALF_ANGLE_RAD / 2, rel=0.4)


def test_step_mode_sends_one_goal_per_step(cell):
    cell.launch_nodes(trial="true", step="true")
    cell.assert_at_rest()
    assert not cell.call_trigger("step").success
    cell.start_session()
    for goal_count in range(100):
        cell.ros.wait_until(
            lambda goal_count=goal_count: cell.status.has_ended or len(list_waiting_statuses(cell)) > goal_count
        )
        if cell.status.has_ended:
            break
        if goal_count < 2:
            cell.assert_at_rest()
            assert len(cell.list_events("goal")) == goal_count
        assert cell.call_trigger("step").success

    assert cell.status.state == "finished"
    expected_goal_count = 2 * len(SWEEP_KINDS)  # One transit before every sweep.
    assert len(cell.list_events("goal")) == expected_goal_count
    assert len(list_waiting_statuses(cell)) == expected_goal_count
    sidecars = [read_sidecar(clip) for clip in cell.list_clips(".trial")]
    assert len({sidecar.view for sidecar in sidecars}) == 1
    assert {sidecar.sweep for sidecar in sidecars} == set(SWEEP_KINDS)
    assert [entry.name for entry in cell.output_directory.iterdir()] == [".trial"]


def list_waiting_statuses(cell):
    return [status for status in cell.statuses if status.state == "waiting"]


def test_sweeps_tolerate_slow_arm_and_delayed_images(cell):
    cell.launch_nodes(trial="true")
    assert cell.set_parameters("sim_rig_node", speed_scaling=0.1).successful
    cell.run_session()
    assert_evenly_spaced(cell.list_clips(".trial"))
    assert all(read_sidecar(clip).stamps[-1] > 10 for clip in cell.list_clips(".trial"))
    cell.inject_fault("delay_images")
    cell.run_session()
    assert_evenly_spaced(cell.list_clips(".trial"))
    assert "Repeating" not in cell.trainer.output


def test_tenth_of_planned_speed_is_no_stall(cell):
    cell.edit_rig(lambda rig: rig.update(speed=1.0))
    cell.launch_nodes(trial="true")
    cell.inject_fault("slow_motion", 3)  # The short transit after the first sweep.
    cell.start_session()
    cell.ros.wait_until(lambda: len(cell.list_events("goal")) == 4 or cell.status.has_ended)
    cell.ros.spin_for(4)  # Twice the trainer's timeout, from the slow start of a sweep.
    assert cell.status.state == "moving"
    assert cell.list_events("cancel") == []
    cell.inject_fault("")
    assert cell.wait_for_session_end().state == "finished"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_stop_signal_cancels_goal(cell, signal_number):
    cell.launch_nodes()
    cell.inject_fault("slow_motion", 1)
    cell.start_session()
    cell.wait_for_fault()
    cell.trainer.send_signal(signal_number)
    cell.trainer.send_signal(signal_number)
    assert cell.ros.wait_for_exit(cell.trainer) == 0
    cell.assert_at_rest()
    assert cell.list_events("end") == [{"event": "end", "transition": "canceled"}]
    assert "Halted: the trainer is shutting down\n" in cell.trainer.output


def test_restarted_trainer_resumes_only_on_request(cell):
    cell.launch_nodes()
    cell.inject_fault("slow_motion", 4)
    cell.start_session()
    cell.wait_for_fault()
    cell.trainer.kill()
    (saved_clip,) = cell.list_clips()
    last_goal = cell.list_events("goal")[-1]
    cell.inject_fault("")
    cell.ros.wait_until(lambda: cell.list_events("end"))

    cell.start_trainer()
    cell.assert_at_rest()
    assert cell.list_events("goal") == []
    assert "has an interrupted session" in cell.call_trigger("start").message
    saved_mtime_ns = saved_clip.stat().st_mtime_ns
    status = cell.run_session(mode="resume")
    assert cell.list_events("goal")[0]["points"][0] == pytest.approx(last_goal["points"][-1])
    assert status.done_count == len(cell.list_clips())
    assert saved_clip.stat().st_mtime_ns == saved_mtime_ns


def test_session_halts_when_controller_is_absent_or_crashes(cell):
    cell.start_trainer(patience=0.2)
    cell.start_session()
    assert "no server for the action" in cell.wait_for_session_end().message
    cell.trainer.stop()
    cell.start_rig()
    cell.start_trainer()
    cell.inject_fault("crash", 4)
    cell.start_session()
    assert cell.wait_for_session_end().state == "halted"
    assert "has not confirmed the cancel" in cell.status.message
    assert len(cell.list_clips()) == 1


REPORT_DUPLICATE_SERVERS = """
from flow_recognition.ros.nodes import trainer_node

class ReportingTrainer(trainer_node.TrainerNode):
    def __init__(self):
        super().__init__()
        status = self.resolve_topic_name("arm_controller/follow_joint_trajectory/_action/status")
        self.create_timer(0.2, lambda: self.count_publishers(status) == 2 and print("duplicate discovered", flush=True))

trainer_node.TrainerNode = ReportingTrainer
"""
"""Discovery is asynchronous per process, and a goal reaches only the servers that its client has discovered."""


def test_duplicate_action_servers_get_no_goal(cell):
    cell.start_rig("-r", "__node:=duplicate_rig")
    cell.start_rig()
    cell.ros.prelude = REPORT_DUPLICATE_SERVERS
    cell.start_trainer()
    cell.ros.wait_until(lambda: "duplicate discovered" in cell.trainer.output)
    cell.start_session()
    assert "2 controllers serve" in cell.wait_for_session_end().message
    assert cell.list_events("goal") == []


def test_unsafe_plan_sends_no_goal_and_wrong_aim_saves_no_sweep(cell):
    cell.launch_nodes()
    original_text = cell.rig_file.read_text()
    centre = read_rig(cell.rig_file).object_centre.tolist()
    cell.edit_rig(lambda rig: rig["arm"]["joints"]["shoulder_pan"].update(range_deg=[5, 180], home_deg=10))
    cell.start_session()
    assert "shoulder_pan" in cell.wait_for_session_end().message
    assert cell.list_events("goal") == []

    cell.rig_file.write_text("arm: [")
    assert "rig.yaml" in cell.call_trigger("start").message

    cell.rig_file.write_text(original_text)
    cell.edit_rig(lambda rig: rig["object"].update(centre_m=[centre[0], centre[1] + 0.08, centre[2]]))
    cell.start_session()
    assert "the aim check failed" in cell.wait_for_session_end().message
    assert len(cell.list_events("goal")) == 2
    assert list(cell.output_directory.iterdir()) == []


def test_turntable_rig_reads_urdf_and_mount_from_topics(cell):
    def add_turntable(rig):
        rig["turntable"] = TURNTABLE

    def read_geometry_from_topics(rig):
        del rig["arm"]["urdf"]
        rig["camera"]["mount"] = {"link": mount.link, "frame": f"{cell.ros.namespace[1:]}_optical"}

    mount = read_rig(cell.edit_rig(add_turntable)).mount
    mount_transform = TransformStamped(child_frame_id=f"{cell.ros.namespace[1:]}_optical")
    mount_transform.header.frame_id = mount.link
    translation = mount_transform.transform.translation
    rotation = mount_transform.transform.rotation
    translation.x, translation.y, translation.z = mount.pose[:3, 3]
    rotation.x, rotation.y, rotation.z, rotation.w = Rotation.from_matrix(mount.pose[:3, :3]).as_quat()
    cell.ros.node.create_publisher(TFMessage, "/tf_static", LATCHED_QOS).publish(
        TFMessage(transforms=[mount_transform])
    )
    cell.launch_nodes(rig=cell.edit_rig(read_geometry_from_topics, "trainer.yaml"))
    cell.run_session()
    assert ["platter"] in [goal["names"] for goal in cell.list_events("goal")]
    for sidecar in map(read_sidecar, cell.list_clips()):
        camera_position = sidecar.poses[2, :3, 3]
        assert camera_position @ compute_view_directions(VIEW_COUNT)[sidecar.view] / sidecar.distance > np.cos(
            np.radians(2)
        )


def test_trainer_exits_without_rig(ros):
    trainer = ros.start_node("trainer_node")
    assert ros.wait_for_exit(trainer) == 1
    assert "rig:=" in trainer.output
