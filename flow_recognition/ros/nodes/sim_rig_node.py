"""A simulated work cell: an arm, an optional turntable, and a wrist camera over a table with an object on it."""

import time
from pathlib import Path

from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import String

from flow_recognition.errors import InputError
from flow_recognition.messages.camera_info import make_pinhole_message
from flow_recognition.messages.images import make_image_message
from flow_recognition.messages.timestamps import SECOND_NS, make_header_message
from flow_recognition.ros.arm.cell_subscribers import FRAME_QUEUE_DEPTH, JOINT_QUEUE_DEPTH
from flow_recognition.ros.arm.trajectory_server import TrajectoryServer
from flow_recognition.ros.arm.transform_publisher import TransformPublisher
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.parameters import LiveSettings, declare_settings
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.ros.support.qos import LATCHED_QOS
from flow_recognition.ros.support.runner import run_node
from flow_recognition.settings import PendantSettings, SimRigSettings
from flow_recognition.sim.objects.mesh import read_mesh
from flow_recognition.sim.objects.shapes import make_shape
from flow_recognition.sim.rig.controller import SimulatedController
from flow_recognition.sim.rig.wrist_camera import TabletopScene, WristCamera
from flow_recognition.teaching.robot.arm import Arm, is_tf_required
from flow_recognition.teaching.robot.rig import Rig
from flow_recognition.teaching.robot.rig_file import read_rig
from flow_recognition.teaching.robot.urdf_xml import read_urdf_text

TICK_PERIOD_S = 0.01
MAX_BURST_S = 0.03  # Of computation between two checks for goal and cancel requests.
MAX_FRAME_GAP_S = 0.25  # Of real time, with the setting `sparing`.
MAX_BACKLOG_S = 0.2  # Of real time. A machine that is further behind lets the clock slip.
FRAME_ID = "wrist_camera_optical"


class SimRigNode(Node):
    """Simulates the controllers and the wrist camera of a rig.

    Its clock starts at the system time and advances by whole control cycles, so CPU load slows it but drops no sample.
    """

    server_type = TrajectoryServer

    def __init__(self) -> None:
        super().__init__("sim_rig_node")
        settings = declare_settings(self, SimRigSettings)
        self._settings = settings
        rig = _read_simulation_rig(settings.rig)
        arm = Arm(rig)
        mesh = read_mesh(Path(settings.mesh).expanduser()) if settings.mesh else make_shape("mug")
        self._scene = TabletopScene(mesh, settings.fov, (settings.width, settings.height))
        self._camera = WristCamera(arm, self._scene)
        self._camera.update_pose(rig.home_positions)
        self._camera.get_color_image()  # The first image is slow to render.
        self._time_ns = time.time_ns()
        self._next_frame_ns = self._time_ns

        joints_by_action = {rig.action_name: rig.joints}
        if rig.turntable:
            joints_by_action[rig.turntable.action_name] = (rig.turntable.joint,)
        self._servers: list[TrajectoryServer] = []
        for action, joints in joints_by_action.items():
            controller = SimulatedController({joint.name: joint.home_position for joint in joints})
            self._servers.append(self.server_type(self, action, controller, lambda: self._time_ns))
        pendant = LiveSettings(self).declare(PendantSettings, self._on_pendant_changed)
        self._on_pendant_changed(pendant)
        self._joint_publisher = self.create_publisher(JointState, "joint_states", JOINT_QUEUE_DEPTH)
        self._image_publisher = self.create_publisher(Image, "wrist/image_raw", FRAME_QUEUE_DEPTH)
        self._camera_info_publisher = self.create_publisher(CameraInfo, "wrist/camera_info", 1)
        self._clock_publisher = self.create_publisher(Clock, "clock", 1)
        description = String(data=arm.urdf.resolve_mesh_uris(read_urdf_text(rig)))
        self.create_publisher(String, "robot_description", LATCHED_QOS).publish(description)
        self._transform_publisher = TransformPublisher(self, arm, FRAME_ID, self._time_ns)
        self._positions = rig.home_positions
        self._backlog_s = 0.0  # Of simulated time.
        self._last_tick_time = time.monotonic()
        self._last_frame_time = 0.0
        create_steady_timer(self, TICK_PERIOD_S, self._run_tick)
        self.get_logger().info(f"Simulating {', '.join(map(self.resolve_topic_name, joints_by_action))}")

    def prepare_shutdown(self) -> None:
        """Release the renderer."""
        self._scene.close()

    def _on_pendant_changed(self, pendant: PendantSettings) -> None:
        self._servers[0].pendant = pendant

    @property
    def _is_progressing(self) -> bool:
        return any(server.is_progressing for server in self._servers)

    def _run_tick(self) -> None:
        start_time = time.monotonic()
        start_time_ns = self._time_ns
        period_s = 1 / self._settings.joint_rate
        was_progressing = self._is_progressing
        time_factor = self._settings.time_factor if was_progressing else 1
        elapsed_s = start_time - self._last_tick_time
        self._last_tick_time = start_time
        self._backlog_s = min(self._backlog_s + elapsed_s * time_factor, MAX_BACKLOG_S * time_factor)
        while self._backlog_s >= period_s and time.monotonic() < start_time + MAX_BURST_S:
            self._backlog_s -= period_s
            self._run_cycle(period_s)
            if was_progressing and not self._is_progressing:
                self._backlog_s = 0.0
        if self._time_ns > start_time_ns:
            for server in self._servers:
                server.publish_state()
            self._transform_publisher.publish_transforms(self._positions, self._time_ns)
        self._clock_publisher.publish(Clock(clock=make_header_message(make_ros_message, self._time_ns, "").stamp))

    def _run_cycle(self, period_s: float) -> None:
        self._time_ns += round(period_s * SECOND_NS)
        state = JointState(header=make_header_message(make_ros_message, self._time_ns, ""))
        for server in self._servers:
            server.run_cycle(period_s)
            state.name += server.controller.joint_names
            state.position.extend(server.controller.positions)
            state.velocity.extend(server.controller.velocities)
        self._joint_publisher.publish(state)
        self._positions = dict(zip(state.name, state.position, strict=True))
        self._camera.update_pose(self._positions)
        is_frame_overdue = time.monotonic() > self._last_frame_time + MAX_FRAME_GAP_S
        needs_frame = not self._settings.sparing or self._camera.is_sweeping or is_frame_overdue
        if needs_frame and self._time_ns >= self._next_frame_ns:
            interval_ns = round(SECOND_NS / self._settings.frame_rate)
            is_on_schedule = self._time_ns < self._next_frame_ns + interval_ns
            self._next_frame_ns = interval_ns + (self._next_frame_ns if is_on_schedule else self._time_ns)
            self._publish_frame()

    def _publish_frame(self) -> None:
        header = make_header_message(make_ros_message, self._time_ns, FRAME_ID)
        self._camera_info_publisher.publish(make_pinhole_message(make_ros_message, header, self._scene.intrinsics))
        image = self._camera.get_color_image()
        self._image_publisher.publish(make_image_message(make_ros_message, header, image, "bgr8"))
        self._last_frame_time = time.monotonic()


def _read_simulation_rig(path: str) -> Rig:
    if not path:
        raise InputError("the parameter rig is not set: add --ros-args -p rig:=<the rig file>")
    rig = read_rig(Path(path).expanduser())
    if rig.urdf_path is None or is_tf_required(rig, None):
        raise InputError(
            f"{path}: to be simulated, a rig must name its URDF file and give the camera's mount as a pose"
        )
    if any(action.startswith("/") for action in (rig.action_name, rig.turntable.action_name if rig.turntable else "")):
        raise InputError(f"{path}: an action's name that starts with / could reach a real arm from any namespace")
    return rig


def main() -> int:
    """Run ``sim_rig_node``, and return the exit status."""
    return run_node(SimRigNode)
