"""Render a moving object over black, with the true masks of the object and of the arm that holds it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from flow_recognition.sim.objects.hand import compute_hand_poses
from flow_recognition.sim.objects.mesh import Mesh
from flow_recognition.sim.objects.renderer import Renderer
from flow_recognition.sim.objects.trajectories import TRAJECTORY_SAMPLERS
from flow_recognition.teaching.viewpoints.poses import Pose, compute_look_at_pose, make_rotation, make_translation
from tools.segmenter.meshes import sample_arm_mesh
from tools.segmenter.textures import sample_camouflage

IMAGE_SIZE_PX = (320, 240)
FOV_DEG = 30
_SCENARIO_PROBABILITIES = {"free": 0.33, "hand-held": 0.5, "turntable": 0.1, "camouflaged": 0.07}
_SHADED_CAMOUFLAGE_PROBABILITY = 0.3
_CAMOUFLAGE_SIZE_TEXELS = (768, 768)
_TEXELS_PER_PIXEL = 3
_ARM_MESH_INDEX = 1
_BEHIND_CAMERA_POSE = make_translation([0, 0, -9])


@dataclass(frozen=True)
class ForegroundClip:
    """A rendered clip without a background. Arrays have shape (frames, rows, columns).

    Attributes:
        object_masks: Include the parts that the hand occludes.
        camouflage_seed: The seed of the object's texture for `sample_camouflage`, if it is camouflaged.
        distance_m: From the camera to the object's trajectory.
    """

    images: NDArray[np.uint8]
    arm_masks: NDArray[np.bool_]
    object_masks: NDArray[np.bool_]
    camouflage_seed: int | None
    distance_m: float


def render_foreground(rng: np.random.Generator, mesh: Mesh, frame_count: int) -> ForegroundClip:
    """Render `mesh` in a random scenario: moving freely, hand-held, on a turntable or camouflaged."""
    scenario = rng.choice(list(_SCENARIO_PROBABILITIES), p=list(_SCENARIO_PROBABILITIES.values()))
    sample_trajectory = _sample_turntable_trajectory if scenario == "turntable" else _sample_free_trajectory
    object_poses, distance_m = sample_trajectory(rng, mesh, frame_count)

    camouflage_seed = None
    if scenario == "camouflaged":
        camouflage_seed = int(rng.integers(2**31))
        mesh = _apply_camouflage(rng, mesh, object_poses[frame_count // 2], camouflage_seed)
    meshes = [mesh]
    trajectories = [object_poses]
    if scenario == "hand-held":
        grip_offset_m = rng.uniform([-0.03, -0.02, -0.05], [0.025, 0.02, 0.03])
        grip_pose = make_translation(grip_offset_m) @ make_rotation([0, rng.normal(0, 0.35), 0])
        meshes.append(sample_arm_mesh(rng))
        hand_poses = compute_hand_poses(mesh, object_poses, rng.uniform(0, 360))
        trajectories.append([hand_pose @ grip_pose for hand_pose in hand_poses])

    is_shaded = camouflage_seed is None or rng.random() < _SHADED_CAMOUFLAGE_PROBABILITY
    with Renderer(meshes, FOV_DEG, IMAGE_SIZE_PX, shaded=is_shaded) as renderer:
        frames = [_render_frame(renderer, list(poses)) for poses in zip(*trajectories, strict=True)]
    images, arm_masks, object_masks = zip(*frames, strict=True)
    return ForegroundClip(np.array(images), np.array(arm_masks), np.array(object_masks), camouflage_seed, distance_m)


def _render_frame(
    renderer: Renderer, poses: list[Pose]
) -> tuple[NDArray[np.uint8], NDArray[np.bool_], NDArray[np.bool_]]:
    """Return the image, the arm's mask and the object's mask. `poses` holds the object's, then the arm's if any."""
    renderer.set_poses(poses)
    image = renderer.render_unblurred_image()
    if len(poses) == 1:
        return image, np.zeros(image.shape, bool), image > 0
    arm_mask = renderer.render_segmentation() == _ARM_MESH_INDEX
    renderer.set_poses([poses[0], _BEHIND_CAMERA_POSE])
    object_mask = renderer.render_unblurred_image() > 0
    return image, arm_mask, object_mask


def _sample_free_trajectory(rng: np.random.Generator, mesh: Mesh, frame_count: int) -> tuple[list[Pose], float]:
    """Return the object's poses in the camera frame, and its distance in metres."""
    motion_name = str(rng.choice(list(TRAJECTORY_SAMPLERS), p=[0.2, 0.2, 0.6]))
    trajectory = TRAJECTORY_SAMPLERS[motion_name](rng)
    elevation_rad = rng.uniform(-0.2, 0.6)
    distance_m = max(rng.uniform(0.6, 1.2), 3.6 * mesh.bounding_radius)
    target_m = rng.normal(0, 0.03, 3)
    camera_pose = compute_look_at_pose(target_m, [0, -np.cos(elevation_rad), np.sin(elevation_rad)], distance_m)
    start_time_s = rng.uniform(-0.5, 0.1)
    frame_rate_hz = np.exp(rng.uniform(np.log(9), np.log(35)))
    times_s = start_time_s + np.arange(frame_count) / frame_rate_hz
    world_to_camera = np.linalg.inv(camera_pose)
    centring = make_translation(np.negative(mesh.bounding_box.centre))
    return [world_to_camera @ trajectory(time_s) @ centring for time_s in times_s], distance_m


def _sample_turntable_trajectory(rng: np.random.Generator, mesh: Mesh, frame_count: int) -> tuple[list[Pose], float]:
    """Return the poses of a rotation about the object's centre, and its distance in metres.

    A turntable or an arm's arc sweep gives this motion. The object may fill the image.
    """
    axis_angle_rad = rng.choice([np.pi / 2, rng.uniform(0, 2 * np.pi)])
    initial_rotation = make_rotation(rng.normal(0, 2, 3))
    step_rad = np.radians(rng.uniform(1.5, 6)) * rng.choice([-1, 1])
    step_rotation_vector = step_rad * np.array([np.cos(axis_angle_rad), np.sin(axis_angle_rad), 0])
    is_upright = rng.random() < 0.5
    if is_upright:
        initial_rotation = make_rotation([np.pi / 2, 0, 0]) @ make_rotation([0, 0, rng.uniform(0, 7)])
    distance_m = float(rng.choice([0.9, mesh.bounding_radius * rng.uniform(3.4, 6)]))
    translation = make_translation([0, 0, distance_m])
    centring = make_translation(np.negative(mesh.bounding_box.centre))
    rotations = [make_rotation(step_rotation_vector * index) for index in range(frame_count)]
    return [translation @ rotation @ initial_rotation @ centring for rotation in rotations], distance_m


def _apply_camouflage(rng: np.random.Generator, mesh: Mesh, pose: Pose, seed: int) -> Mesh:
    """Return `mesh` with the camouflage of `seed`, either wrapped around it or projected from the camera at `pose`."""
    camouflage = sample_camouflage(np.random.default_rng(seed), _CAMOUFLAGE_SIZE_TEXELS, _TEXELS_PER_PIXEL)
    texture = np.clip(camouflage, 0, 255).astype(np.uint8)
    is_wrapped = rng.random() < 0.5
    if is_wrapped:  # Slanted faces foreshorten the texture.
        return replace(mesh, uv=mesh.uv * 0.6, texture=texture)
    camera_points = mesh.vertices @ pose[:3, :3].T + pose[:3, 3]
    focal_length_px = IMAGE_SIZE_PX[1] / 2 / np.tan(np.radians(FOV_DEG / 2))
    image_points = focal_length_px * camera_points[:, :2] / camera_points[:, 2:]
    return replace(mesh, uv=image_points[mesh.faces] * _TEXELS_PER_PIXEL / len(texture), texture=texture)
