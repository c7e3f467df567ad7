"""The camera on a simulated arm, and its scene: an object on a textured table, in a cluttered room."""

from collections.abc import Mapping
from contextlib import ExitStack

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Sidecar, Volume
from flow_recognition.sim.objects.mesh import Mesh, make_textured_mesh
from flow_recognition.sim.objects.primitives import make_cuboid, merge_solids
from flow_recognition.sim.objects.renderer import Renderer
from flow_recognition.sim.textures import (
    FloatImage,
    generate_clutter,
    generate_value_noise,
    tint_randomly,
    tint_texture,
)
from flow_recognition.teaching.robot.arm import Arm
from flow_recognition.teaching.viewpoints.poses import Pose, make_rotation, make_translation
from flow_recognition.teaching.viewpoints.sweeps import FRAMES_PER_SWEEP, SWEEP_HALF_ANGLE_RAD, Sweep

_TABLE_SIZE_M = (1.2, 1.2, 0.04)
_TABLE_COLOR_BGR = (95, 135, 170)
_ROOM_SIZE_M = (5.0, 5.0, 3.0)
_ROOM_CENTRE_M = (0, 0, 0.7)

_MIN_POINTING_COSINE = np.cos(np.radians(20))
_MAX_RELATIVE_SPEED_CHANGE = 0.02  # From one control cycle to the next.


class TabletopScene(ExitStack):
    """A rendered scene whose origin is on the table, below the object's centre.

    It holds an OpenGL context until its ``with`` block ends.
    """

    def __init__(self, mesh: Mesh, fov: float, size: tuple[int, int], seed: int = 0) -> None:
        super().__init__()
        self._rng = np.random.default_rng(seed)
        self.object_height = mesh.bounding_box.size[2]
        self._mesh_to_table = make_translation(np.subtract([0, 0, self.object_height / 2], mesh.bounding_box.centre))
        table_box = make_cuboid((0, 0, -_TABLE_SIZE_M[2] / 2), _TABLE_SIZE_M)
        table_texture = tint_texture(_generate_wood_texture(self._rng), _TABLE_COLOR_BGR)
        table = make_textured_mesh(*merge_solids([table_box]), table_texture, _TABLE_SIZE_M[0])
        room_box = make_cuboid(_ROOM_CENTRE_M, _ROOM_SIZE_M)
        (tint_rng,) = self._rng.spawn(1)
        room_texture = tint_randomly(tint_rng, generate_clutter(self._rng, (512, 512)))
        room = make_textured_mesh(*merge_solids([room_box]), room_texture, _ROOM_SIZE_M[2])
        self._renderer = self.enter_context(Renderer([mesh, table, room], fov, size))
        self.intrinsics = self._renderer.intrinsics

    def render_image(self, camera_pose: Pose, turntable_angle: float = 0.0) -> NDArray[np.uint8]:
        """Return the BGR image at `camera_pose`, with the object rotated by `turntable_angle` radians about z."""
        self._set_poses(camera_pose, turntable_angle)
        image = self._renderer.render_color_image()
        sensor_noise = self._rng.standard_normal(image.shape[:2], np.float32)  # A standard deviation of one grey level.
        return np.asarray(cv2.add(image, cv2.cvtColor(sensor_noise, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U), np.uint8)

    def render_sweep(self, sweep: Sweep, volume: Volume, turntable_angle: float = 0.0) -> tuple[list[Frame], Sidecar]:
        """Return the frames and the sidecar of `sweep`.

        The object frame is at the centre of `volume`, which rests on the table.
        """
        timestamps = np.linspace(0, 2 * SWEEP_HALF_ANGLE_RAD * sweep.distance / abs(sweep.speed), FRAMES_PER_SWEEP)
        poses = sweep.compute_poses(timestamps)
        table_z = -volume.size[2] / 2
        object_to_table = make_translation([0, 0, -table_z])
        frames = []
        for pose, timestamp in zip(poses, timestamps, strict=True):
            frames.append(Frame(self.render_image(object_to_table @ pose, turntable_angle), timestamp))
        return frames, Sidecar(timestamps, self.intrinsics, poses, volume, sweep.view_index, sweep.kind, table_z)

    def render_mask(self, camera_pose: Pose, turntable_angle: float = 0.0) -> NDArray[np.bool_]:
        """Return the ground-truth mask of the object."""
        self._set_poses(camera_pose, turntable_angle)
        return np.asarray(self._renderer.render_segmentation() == 0)

    def _set_poses(self, camera_pose: Pose, turntable_angle: float) -> None:
        table_to_camera = np.asarray(np.linalg.inv(camera_pose), np.float64)
        object_pose = table_to_camera @ make_rotation([0, 0, turntable_angle]) @ self._mesh_to_table
        self._renderer.set_poses([object_pose, table_to_camera, table_to_camera])


def _generate_wood_texture(rng: np.random.Generator) -> FloatImage:
    size = 1024, 1024
    fibres = (
        14 * generate_value_noise(rng, size, 40, 4)
        + 10 * generate_value_noise(rng, size, 120, 14)
        + 7 * generate_value_noise(rng, size, 5, 5)
    )
    return np.asarray(np.clip(rng.uniform(110, 160) + fibres, 0, 255), np.float32)


class WristCamera:
    """Render `scene` from the camera pose of `arm`.

    Attributes:
        is_sweeping: Whether the camera points at the object and had a constant speed over the last two cycles.
    """

    def __init__(self, arm: Arm, scene: TabletopScene) -> None:
        self._arm = arm
        self._scene = scene
        self._base_in_scene = make_translation(-np.array([*arm.rig.object_centre[:2], arm.rig.object_bottom_height]))
        self._pose = np.eye(4)
        self._turntable_angle = 0.0
        self._step_length = 0.0
        self._cached_image: NDArray[np.uint8] | None = None
        self.is_sweeping = False

    def update_pose(self, positions: Mapping[str, float]) -> None:
        """Update the camera pose from the joint `positions`. Call this once per control cycle."""
        pose = self._base_in_scene @ self._arm.compute_camera_pose_in_base(positions)
        turntable = self._arm.rig.turntable
        turntable_angle = positions[turntable.joint.name] if turntable else 0.0
        if turntable_angle != self._turntable_angle or not np.array_equal(pose, self._pose):
            self._cached_image = None
        step_length = float(np.linalg.norm(pose[:3, 3] - self._pose[:3, 3]))
        line_of_sight = np.array([0, 0, self._scene.object_height / 2]) - pose[:3, 3]
        is_pointing = line_of_sight @ pose[:3, 2] > _MIN_POINTING_COSINE * np.linalg.norm(line_of_sight)
        is_steady = abs(step_length - self._step_length) < _MAX_RELATIVE_SPEED_CHANGE * step_length
        self.is_sweeping = bool(is_pointing and is_steady)
        self._pose = pose
        self._turntable_angle = turntable_angle
        self._step_length = step_length

    def get_color_image(self) -> NDArray[np.uint8]:
        """Return the BGR image at the current pose, which is rendered once per pose."""
        if self._cached_image is None:
            self._cached_image = self._scene.render_image(self._pose, self._turntable_angle)
        return self._cached_image
