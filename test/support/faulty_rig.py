"""``sim_rig_node`` with fault injection, and a log of its goals on the topic ``event_log``.

Set the parameter ``fault`` to "NAME N" to trigger that fault halfway through the Nth goal from then on, or at once if
N is 0. An empty string clears the fault.
"""

import copy
import json
import os
import signal
import time
from collections import deque

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from flow_recognition.ros.arm.trajectory_server import TrajectoryServer
from flow_recognition.ros.nodes import sim_rig_node
from flow_recognition.settings import PendantSettings

EVENT_LOG_QOS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PENDANT_BY_FAULT = {
    "protective_stop": PendantSettings(protective_stop=True),
    "slow_motion": PendantSettings(speed_scaling=0.1),
}
IMAGE_DELAY_S = 0.4  # Of real time, in which the simulated arm completes a sweep.


class FaultyServer(TrajectoryServer):
    @property
    def is_progressing(self):
        # Slow motion runs in real time, so that a test can act during the goal.
        return super().is_progressing and self._node.active_fault != "slow_motion"

    def run_cycle(self, period_s):
        node = self._node
        is_past_midpoint = self._active_goal and self.controller.time > self.controller.duration / 2
        if is_past_midpoint and node.goals_until_fault == 0 and not node.active_fault:
            self._trigger_fault(node.scheduled_fault)
        super().run_cycle(period_s)

    def _on_goal_request(self, goal):
        node = self._node
        node.goals_until_fault -= 1
        points = [list(point.positions) for point in goal.trajectory.points]
        node.log_event("goal", names=goal.trajectory.joint_names, points=points)
        if node.goals_until_fault == 0 and node.scheduled_fault == "reject":
            goal.trajectory.joint_names = ["other"]
        if node.goals_until_fault == 0 and node.scheduled_fault == "delay_response":
            node.active_fault = "slow_motion"
            self.pendant = PENDANT_BY_FAULT["slow_motion"]
            os.kill(os.getpid(), signal.SIGSTOP)
        return super()._on_goal_request(goal)

    def _on_cancel_request(self, goal):
        self._node.log_event("cancel")
        return super()._on_cancel_request(goal)

    def _end_goal(self, transition, error_code, error_string):
        if self._active_goal:
            self._node.log_event("end", transition=transition)
            super()._end_goal(transition, error_code, error_string)

    def _trigger_fault(self, fault):
        self._node.active_fault = fault
        self._node.log_event("fault")
        self.pendant = PENDANT_BY_FAULT.get(fault, self.pendant)
        if fault == "crash":
            time.sleep(0.1)  # The event must be delivered first.
            os._exit(9)


class FilteredPublisher:
    """Publishes the list of messages that `filter_message` returns for a message."""

    def __init__(self, publisher, filter_message):
        self._publisher = publisher
        self._filter_message = filter_message

    def publish(self, message):
        for filtered_message in self._filter_message(message):
            self._publisher.publish(filtered_message)


class FaultyRig(sim_rig_node.SimRigNode):
    server_type = FaultyServer

    def __init__(self):
        super().__init__()
        self._event_publisher = self.create_publisher(String, "event_log", EVENT_LOG_QOS)
        self._joint_publisher = FilteredPublisher(self._joint_publisher, self._filter_joint_state)
        self._image_publisher = FilteredPublisher(self._image_publisher, self._filter_image)
        self._schedule_fault([self.declare_parameter("fault", "")])
        self.add_post_set_parameters_callback(self._schedule_fault)

    def log_event(self, event, **details):
        self._event_publisher.publish(String(data=json.dumps({"event": event, **details})))

    def _schedule_fault(self, parameters):
        for parameter in parameters:
            if parameter.name != "fault":
                continue
            self.scheduled_fault, goal_count = (parameter.value or "none 0").split()
            self.goals_until_fault = int(goal_count)
            self.active_fault = "" if self.goals_until_fault else self.scheduled_fault
            self._delayed_images = deque()
            self._frozen_data = None
            self._servers[0].pendant = PENDANT_BY_FAULT.get(self.active_fault, PendantSettings())

    def _filter_joint_state(self, state):
        """Always reverse the joint order, add a joint outside the rig and omit the velocities, as a driver may."""
        state = copy.deepcopy(state)
        state.name = ["finger", *state.name[::-1]]
        state.position = [0.0, *state.position[::-1]]
        state.velocity = []
        if self.active_fault == "freeze_positions":
            self._frozen_data = self._frozen_data or state.position
            state.position = self._frozen_data
        return [state]

    def _filter_image(self, image):
        if self.active_fault == "repeat_images":
            self._frozen_data = self._frozen_data or image.data
            image.data = self._frozen_data
        if self.active_fault == "delay_images":
            return self._delay_image(image)
        is_dropped = self.active_fault == "drop_images_once" and self.goals_until_fault == 0 and self._is_progressing
        return [] if is_dropped else [image]

    def _delay_image(self, image):
        """Queue `image`, and return the queued images whose delay has elapsed."""
        self._delayed_images.append((time.monotonic() + IMAGE_DELAY_S, image))
        due_images = []
        while self._delayed_images and self._delayed_images[0][0] < time.monotonic():
            _, due_image = self._delayed_images.popleft()
            due_images.append(due_image)
        return due_images


sim_rig_node.SimRigNode = FaultyRig
