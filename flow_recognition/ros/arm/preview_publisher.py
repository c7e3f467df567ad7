"""Draws the arm's next move in RViz: a translucent copy of the arm, the camera's path, and the scene."""

import time
from collections.abc import Sequence

from geometry_msgs.msg import Point, Quaternion, Vector3
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.ros.support.async_tools import create_steady_timer
from flow_recognition.ros.support.qos import LATCHED_QOS
from flow_recognition.teaching.robot.cell_geometry import CellGeometry, MeshRole
from flow_recognition.teaching.session.status import PlannedMove

FRAME_PERIOD_S = 1 / 15
MAX_PLAYBACK_S = 5.0  # A longer move is played faster than it will be executed.
END_PAUSE_S = 1.0
PATH_WIDTH_M = 0.005
PATH_COLOR = ColorRGBA(r=0.94, g=0.89, b=0.26, a=1.0)
STYLE_BY_ROLE = {
    MeshRole.LINK: ("ghost", ColorRGBA(r=0.34, g=0.71, b=0.91, a=0.5)),
    MeshRole.TOOL: ("ghost", ColorRGBA(r=0.9, g=0.62, b=0.0, a=0.8)),
    MeshRole.OBJECT: ("object", ColorRGBA(r=0.0, g=0.62, b=0.45, a=0.5)),
    MeshRole.TABLE: ("table", ColorRGBA(r=0.6, g=0.55, b=0.45, a=0.3)),
    MeshRole.OBSTACLE: ("obstacles", ColorRGBA(r=0.84, g=0.37, b=0.0, a=0.3)),
}
"""The marker namespace and the colour."""


class PreviewPublisher:
    """Publishes ``preview/markers``. A marker keeps its id throughout a session, so RViz updates it in place.

    The markers are in the base frame with a zero stamp, so they need no TF of the arm's links.
    """

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(MarkerArray, "preview/markers", LATCHED_QOS)
        self._move: PlannedMove | None = None
        self._mesh_markers: list[Marker] = []
        self._path_marker = Marker()
        self._playback_start_time = 0.0
        self._timer = create_steady_timer(node, FRAME_PERIOD_S, self._publish_next_frame)
        self._timer.cancel()

    def play_move(self, move: PlannedMove) -> None:
        """Animate `move` in a loop, starting before this call returns."""
        self._load_move(move)
        self._publish_frame(move, 0.0)
        self._playback_start_time = time.monotonic()
        self._timer.reset()

    def show_goal(self, move: PlannedMove) -> None:
        """Show the end of `move`. Nothing is animated during a goal, which leaves the executor to its monitoring."""
        self._timer.cancel()
        self._load_move(move)
        self._publish_frame(move, move.trajectory.duration)

    def clear(self) -> None:
        """Delete the markers."""
        self._timer.cancel()
        if self._move:
            marker = Marker(header=self._path_marker.header, action=Marker.DELETEALL)
            self._publisher.publish(MarkerArray(markers=[marker]))
        self._move = None

    def _load_move(self, move: PlannedMove) -> None:
        if move is self._move:
            return
        header = Header(frame_id=move.geometry.arm.rig.base_link)
        if self._move is None or move.geometry is not self._move.geometry:
            self._mesh_markers = _make_mesh_markers(move.geometry, header)
        camera_path = move.geometry.sample_camera_path(move.trajectory, move.start_positions)
        self._path_marker = Marker(
            header=header,
            ns="camera_path",
            type=Marker.LINE_STRIP,
            scale=Vector3(x=PATH_WIDTH_M),
            color=PATH_COLOR,
            points=_make_points(camera_path),
        )
        self._move = move

    def _publish_next_frame(self) -> None:
        if self._move is None or not self._publisher.get_subscription_count():
            return
        duration_s = self._move.trajectory.duration
        playback_s = min(duration_s, MAX_PLAYBACK_S)
        loop_time_s = (time.monotonic() - self._playback_start_time) % (playback_s + END_PAUSE_S)
        self._publish_frame(self._move, duration_s * loop_time_s / playback_s)

    def _publish_frame(self, move: PlannedMove, time_s: float) -> None:
        positions = {**move.start_positions, **move.trajectory.sample_positions(time_s)}
        for marker, pose in zip(self._mesh_markers, move.geometry.compute_mesh_poses(positions), strict=True):
            x, y, z = pose[:3, 3].tolist()
            marker.pose.position = Point(x=x, y=y, z=z)
            x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
            marker.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
        self._publisher.publish(MarkerArray(markers=[*self._mesh_markers, self._path_marker]))


def _make_mesh_markers(geometry: CellGeometry, header: Header) -> list[Marker]:
    markers = []
    for index, mesh in enumerate(geometry.meshes):
        namespace, color = STYLE_BY_ROLE[mesh.role]
        marker = Marker(
            header=header,
            ns=namespace,
            id=index,
            type=Marker.TRIANGLE_LIST,
            scale=Vector3(x=1.0, y=1.0, z=1.0),
            color=color,
            points=_make_points(mesh.triangles),
        )
        markers.append(marker)
    return markers


def _make_points(coordinates: Float64Array) -> Sequence[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in coordinates.reshape(-1, 3).tolist()]
