"""A trainer and a simulated rig as real processes, with a small viewsphere, and helpers to observe them."""

import json
from pathlib import Path

import numpy as np
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from flow_recognition.messages.diagnostics import parse_progress_message
from flow_recognition.sim.objects.shapes import make_shape
from flow_recognition.sim.rig.demo_rig import write_demo_rig

LATCHED_QOS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ACCELERATED_SIM_PARAMETERS = {"time_factor": 1000, "joint_rate": 20, "frame_rate": 10, "sparing": "true"}
FAULT_INJECTION_PRELUDE = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import faulty_rig"
VIEW_COUNT = 6


class WorkCell:
    def __init__(self, ros, directory, view_count=VIEW_COUNT):
        self.ros = ros
        self.rig_file = directory / "rig.yaml"
        self.output_directory = directory / "objects"
        self.model_path = directory / "objects.npz"
        write_demo_rig(self.rig_file, make_shape("mug"), view_count)
        self._progress_messages = ros.collect_messages(DiagnosticStatus, "trainer_node/progress", LATCHED_QOS)
        self._event_messages = ros.collect_messages(String, "event_log", LATCHED_QOS)
        self._clients = {}

    def edit_rig(self, modify_rig, file_name="rig.yaml"):
        """Apply `modify_rig` to the parsed rig file, write the result to `file_name`, and return its path."""
        rig = yaml.safe_load(self.rig_file.read_text())
        path = self.rig_file.with_name(file_name)
        modify_rig(rig)
        path.write_text(yaml.safe_dump(rig, sort_keys=False))
        return path

    def start_rig(self, *ros_args, **parameters):
        previous_prelude = self.ros.prelude
        self.ros.prelude = FAULT_INJECTION_PRELUDE
        self.rig = self.ros.start_node(
            "sim_rig_node", *ros_args, **{"rig": self.rig_file, **ACCELERATED_SIM_PARAMETERS} | parameters
        )
        self.ros.prelude = previous_prelude

    def start_trainer(self, **parameters):
        defaults = {"rig": self.rig_file, "folder": self.output_directory, "model": '""', "object_name": "mug"}
        self._progress_messages.clear()
        self._clients.clear()
        self.trainer = self.ros.start_node("trainer_node", **defaults | parameters)
        self.ros.wait_until(lambda: self._progress_messages and self.status.state == "idle")

    def launch_nodes(self, **trainer_parameters):
        self.start_rig()
        self.start_trainer(**trainer_parameters)
        self.receive_joint_positions()
        return self

    @property
    def status(self):
        return parse_progress_message(self._progress_messages[-1])

    @property
    def statuses(self):
        return list(map(parse_progress_message, self._progress_messages))

    def list_events(self, event_type):
        all_events = [json.loads(message.data) for message in self._event_messages]
        return [event for event in all_events if event["event"] == event_type]

    def list_clips(self, name="mug"):
        return sorted((self.output_directory / name).glob("*.mp4"))

    def call_trigger(self, service):
        return self._call_service(Trigger, f"trainer_node/{service}")

    def set_parameters(self, node="trainer_node", **values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self._call_service(
            SetParametersAtomically, f"{node}/set_parameters_atomically", parameters=parameters
        ).result

    def inject_fault(self, fault, goal_number=0):
        """Clear the event log, and trigger `fault` halfway through the goal `goal_number` from now, or at once if 0."""
        assert self.set_parameters("sim_rig_node", fault=f"{fault} {goal_number}" if fault else "").successful
        self._event_messages.clear()

    def start_session(self, service="start", **parameters):
        if parameters:
            assert self.set_parameters(**parameters).successful
        session_number = self.status.session_number + 1
        response = self.call_trigger(service)
        assert response.success, response.message
        self.ros.wait_until(lambda: self.status.session_number == session_number)

    def wait_for_session_end(self):
        """Wait for the end of the session, and return its final status."""
        self.ros.wait_until(lambda: self.status.has_ended, 120)
        return self.status

    def run_session(self, service="start", **parameters):
        self.start_session(service, **parameters)
        assert self.wait_for_session_end().state == "finished", self.trainer.output
        return self.status

    def wait_for_fault(self):
        self.ros.wait_until(lambda: self.list_events("fault") or self.status.has_ended)
        assert self.list_events("fault"), self.status

    def receive_joint_positions(self, message_count=1):
        """Return the positions of at least `message_count` new joint states."""
        states = []
        subscription = self.ros.node.create_subscription(JointState, "joint_states", states.append, 10)
        self.ros.wait_until(lambda: len(states) >= message_count)
        self.ros.node.destroy_subscription(subscription)
        return [dict(zip(state.name, state.position, strict=True)) for state in states]

    def assert_at_rest(self):
        """Assert that no joint moves and no goal arrives for 0.4 s of simulated time."""
        goal_count = len(self.list_events("goal"))
        samples = [list(positions.values()) for positions in self.receive_joint_positions(8)]
        assert np.ptp(samples, axis=0).max() == 0
        assert len(self.list_events("goal")) == goal_count

    def _call_service(self, service_type, name, **request):
        if name not in self._clients:
            self._clients[name] = self.ros.node.create_client(service_type, name)
        self.ros.wait_until(self._clients[name].service_is_ready)
        future = self._clients[name].call_async(service_type.Request(**request))
        self.ros.wait_until(future.done)
        return future.result()
