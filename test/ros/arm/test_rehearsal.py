"""``demo teach --rig``, beside a stand-in for the real controller that the rig names."""

import subprocess

import pytest
from command_line import build_command, invoke_expecting_error
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, GoalResponse
from rigs import write_rig
from tf2_msgs.msg import TFMessage
from work_cell import LATCHED_QOS

from flow_recognition.objects.geometry.sidecar import read_sidecar
from flow_recognition.sim.objects.shapes import write_shapes


@pytest.mark.slow
def test_rehearsal_uses_rig_geometry_and_reaches_no_real_controller(ros, tmp_path):
    goals = []

    def reject_goal(goal):
        goals.append(goal)
        return GoalResponse.REJECT

    action = f"{ros.namespace}/arm_controller/follow_joint_trajectory"
    ActionServer(ros.node, FollowJointTrajectory, action, print, goal_callback=reject_goal)
    tf_messages = ros.collect_messages(TFMessage, "/tf_static", LATCHED_QOS)
    replacements = ("action: arm_", f"action: {ros.namespace}/arm_", "flange", "wrist_3_link")
    replacements += ("[0, 0.025, 0.045], rpy_deg: [90, 0, 180]", "[0, 0.125, -0.025], rpy_deg: [180, 0, 180]")
    replacements += ("distance_m: 0.45", "distance_m: 0.42", "speed: 0.5", "speed: 0.5\nviews: 2")
    rig_path = write_rig(tmp_path, *replacements)
    meshes = write_shapes(tmp_path / "meshes", ["mug"])

    command = build_command("demo", "teach", *meshes, "--rig", rig_path, "-o", tmp_path / "sweeps")
    process = ros.enter_context(subprocess.Popen(command))
    ros.callback(process.terminate)
    assert ros.wait_for_exit(process, 180) == 0
    distances = [read_sidecar(clip).distance for clip in (tmp_path / "sweeps" / "mug").glob("*.mp4")]
    assert distances == pytest.approx([0.42] * 4, abs=0.005)
    assert goals == []
    for message in tf_messages:  # Those of other tests have the camera on the flange.
        assert message.transforms[-1].header.frame_id != "wrist_3_link"


def test_rehearsal_error_names_user_rig(tmp_path):
    rig_path = write_rig(tmp_path, "  urdf: demo_arm.urdf\n", "")
    message = invoke_expecting_error("demo", "teach", "mug.obj", "--rig", rig_path, "-o", tmp_path / "sweeps")
    assert "rig.yaml: arm.urdf is not set" in message
