"""A time-compressed animation of a teaching session, in an oblique view and a top view."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.common.array_types import Float64Array
from flow_recognition.teaching.robot.arm import JointPositions
from flow_recognition.teaching.robot.cell_geometry import CellGeometry, MeshRole
from flow_recognition.teaching.robot.trajectory import JointSpaceTrajectory
from flow_recognition.teaching.viewpoints.poses import transform_points
from flow_recognition.views.mesh_rasterizer import BgrColor, OrthographicCamera, RenderTarget

FRAME_RATE_HZ = 20
MAX_DURATION_S = 40.0

_VIEW_SIDE_PX = 480
_CAPTION_HEIGHT_PX = 32
_CAPTION_ORIGIN_PX = (12, 22)
_FONT_SCALE = 0.55

# The azimuth is measured from the direction in which the base faces the object.
_OBLIQUE_AZIMUTH_RAD = math.radians(-65)
_OBLIQUE_ELEVATION_RAD = math.radians(25)
_TOP_DIRECTION = np.array([0, -1e-6, 1])
"""The slight tilt puts the base's x axis to the right, and its y axis up."""

_BACKGROUND_COLOR: BgrColor = (250, 250, 250)
_TEXT_COLOR: BgrColor = (30, 30, 30)
_TRAIL_COLOR: BgrColor = (185, 175, 165)
_MOVE_COLOR: BgrColor = (120, 30, 200)
_COLOR_BY_ROLE: dict[MeshRole, BgrColor] = {
    MeshRole.LINK: (233, 170, 86),
    MeshRole.TOOL: (0, 159, 250),
    MeshRole.OBJECT: (115, 178, 0),
    MeshRole.TABLE: (225, 243, 252),
    MeshRole.OBSTACLE: (40, 94, 213),
}
_OBSTACLE_OPACITY = 0.3


def draw_session_frames(
    geometry: CellGeometry, trajectories: Sequence[JointSpaceTrajectory], start_positions: JointPositions
) -> Iterator[NDArray[np.uint8]]:
    """Yield BGR frames at `FRAME_RATE_HZ`, sped up by a whole factor to last at most `MAX_DURATION_S`.

    A move may be shorter than a frame, so the camera's path of every move stays in the image as a trail.
    """
    move_starts = [start_positions]
    move_midpoints = []
    for trajectory in trajectories:
        move_midpoints.append({**move_starts[-1], **trajectory.sample_positions(trajectory.duration / 2)})
        move_starts.append({**move_starts[-1], **trajectory.end_positions})
    camera_paths = list(map(geometry.sample_camera_path, trajectories, move_starts))
    views = _create_views(geometry, [*move_starts, *move_midpoints], np.vstack(camera_paths))

    end_times = np.cumsum([trajectory.duration for trajectory in trajectories])
    duration_s = end_times[-1]
    speed_factor = math.ceil(duration_s / MAX_DURATION_S)
    frame_count = math.ceil(duration_s / speed_factor * FRAME_RATE_HZ) + 1
    move_index = 0
    for time_s in np.linspace(0, duration_s, frame_count):
        while time_s > end_times[move_index]:
            for view in views:
                view.extend_trail(camera_paths[move_index])
            move_index += 1
        trajectory = trajectories[move_index]
        move_time_s = time_s - end_times[move_index] + trajectory.duration
        positions = {**move_starts[move_index], **trajectory.sample_positions(move_time_s)}
        mesh_triangles = _transform_meshes(geometry, positions)
        images = [view.draw_frame(mesh_triangles, camera_paths[move_index]) for view in views]
        caption = (
            f"{_format_time(time_s)} of {_format_time(duration_s)}    {speed_factor}x speed    "
            f"move {move_index + 1} of {len(trajectories)}"
        )
        yield _add_caption(np.hstack(images), caption)


class _CellView:
    """One view of the cell. The table and the obstacles are rendered once."""

    def __init__(self, camera: OrthographicCamera, geometry: CellGeometry) -> None:
        self._camera = camera
        self._roles = [mesh.role for mesh in geometry.meshes]
        self._background = RenderTarget.create_blank(_VIEW_SIDE_PX, _BACKGROUND_COLOR)
        self._obstacles = self._background.copy()
        static_targets = {MeshRole.TABLE: self._background, MeshRole.OBSTACLE: self._obstacles}
        for mesh in geometry.meshes:
            if mesh.role in static_targets:
                static_targets[mesh.role].draw_mesh(camera.project_points(mesh.triangles), _COLOR_BY_ROLE[mesh.role])

    def extend_trail(self, camera_path: Float64Array) -> None:
        """Add the path of a completed move to the background."""
        self._background.draw_polyline(self._camera.project_points(camera_path), _TRAIL_COLOR)

    def draw_frame(self, mesh_triangles: Sequence[Float64Array], camera_path: Float64Array) -> NDArray[np.uint8]:
        """Return the image of the meshes, given in the base frame, with the path of the current move on top."""
        target = self._background.copy()
        for role, triangles in zip(self._roles, mesh_triangles, strict=True):
            if role not in (MeshRole.TABLE, MeshRole.OBSTACLE):
                target.draw_mesh(self._camera.project_points(triangles), _COLOR_BY_ROLE[role])
        target.blend_layer(self._obstacles, _OBSTACLE_OPACITY)
        target.draw_polyline(self._camera.project_points(camera_path), _MOVE_COLOR, thickness_px=2)
        return target.image


def _create_views(
    geometry: CellGeometry, arm_states: Sequence[JointPositions], camera_positions: Float64Array
) -> list[_CellView]:
    """Return the two views. They contain the arm in all `arm_states`; a large table or a wall may be cropped."""
    point_sets = [camera_positions]
    for positions in arm_states:
        for mesh, triangles in zip(geometry.meshes, _transform_meshes(geometry, positions), strict=True):
            if mesh.role not in (MeshRole.TABLE, MeshRole.OBSTACLE):
                point_sets.append(triangles[:, 0])
    points = np.vstack(point_sets)
    object_x, object_y, _ = geometry.arm.rig.object_centre
    azimuth = math.atan2(object_y, object_x) + _OBLIQUE_AZIMUTH_RAD
    horizontal_direction = np.array([math.cos(azimuth), math.sin(azimuth)])
    oblique_direction = np.append(
        math.cos(_OBLIQUE_ELEVATION_RAD) * horizontal_direction, math.sin(_OBLIQUE_ELEVATION_RAD)
    )
    cameras = [
        OrthographicCamera(direction, points, _VIEW_SIDE_PX) for direction in (oblique_direction, _TOP_DIRECTION)
    ]
    return [_CellView(camera, geometry) for camera in cameras]


def _transform_meshes(geometry: CellGeometry, positions: JointPositions) -> list[Float64Array]:
    """Return the triangles of every mesh in the base frame."""
    poses = geometry.compute_mesh_poses(positions)
    return [transform_points(pose, mesh.triangles) for mesh, pose in zip(geometry.meshes, poses, strict=True)]


def _add_caption(image: NDArray[np.uint8], caption: str) -> NDArray[np.uint8]:
    frame = cv2.copyMakeBorder(image, _CAPTION_HEIGHT_PX, 0, 0, 0, cv2.BORDER_CONSTANT, value=_BACKGROUND_COLOR)
    cv2.line(frame, (_VIEW_SIDE_PX, _CAPTION_HEIGHT_PX), (_VIEW_SIDE_PX, len(frame)), _TEXT_COLOR)
    cv2.putText(frame, caption, _CAPTION_ORIGIN_PX, cv2.FONT_HERSHEY_SIMPLEX, _FONT_SCALE, _TEXT_COLOR, 1, cv2.LINE_AA)
    return np.asarray(frame, np.uint8)


def _format_time(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes}:{seconds:02d}"
