"""A hand and forearm that hold an object by its edge."""

from collections.abc import Sequence

import numpy as np

from flow_recognition.sim.objects.mesh import Mesh, make_textured_mesh
from flow_recognition.sim.objects.primitives import make_capsule, merge_solids
from flow_recognition.sim.textures import generate_value_noise
from flow_recognition.teaching.viewpoints.poses import Pose, make_rotation, make_translation

_ARM_LENGTH_M = 0.8  # From the grasp point to a shoulder that stays outside the image.
_SKIN_TEXTURE_SIZE = (256, 256)
_SKIN_TILE_SIZE_M = 0.4


def make_hand_mesh(rng: np.random.Generator) -> Mesh:
    """Return a hand that pinches the origin, with the thumb in front (-z), the fingers behind and the arm along x."""
    wrist = make_capsule((0.1, 0, 0.01), (_ARM_LENGTH_M, 0, 0.01), 0.024)
    forearm = make_capsule((0.115, 0, 0.01), (0.26, 0, 0.01), 0.028)
    upper_arm = make_capsule((0.2, 0, 0.01), (_ARM_LENGTH_M, 0, 0.01), 0.034)
    thumb_base = make_capsule((0.075, 0.015, 0), (0.025, 0.022, -0.03), 0.014)
    thumb_tip = make_capsule((0.025, 0.022, -0.03), (-0.02, 0.008, -0.035), 0.011)
    solids = [wrist, forearm, upper_arm, thumb_base, thumb_tip]
    for finger_y in np.linspace(-0.028, 0.028, 4):
        knuckle = (0.025, finger_y, 0.025)
        metacarpal = make_capsule((0.09, finger_y / 2, 0.01), knuckle, 0.015)
        finger = make_capsule(knuckle, (-0.035, 1.1 * finger_y, 0.03), 0.009)
        solids += [metacarpal, finger]
    mean_intensity = rng.uniform(90, 200)
    fine_noise = generate_value_noise(rng, _SKIN_TEXTURE_SIZE, 5, 5)
    coarse_noise = generate_value_noise(rng, _SKIN_TEXTURE_SIZE, 20, 20)
    texture = np.clip(mean_intensity + 7 * fine_noise + 7 * coarse_noise, 0, 255)
    vertices, faces = merge_solids(solids)
    scale = rng.uniform(0.9, 1.1)
    return make_textured_mesh(vertices * scale, faces, texture, _SKIN_TILE_SIZE_M)


def compute_hand_poses(mesh: Mesh, poses: Sequence[Pose], arm_angle_deg: float) -> list[Pose]:
    """Return the hand's pose for each pose of the object.

    Args:
        mesh: The object.
        poses: Its poses in the camera's optical frame, which is also the frame of the result.
        arm_angle_deg: The direction from which the arm enters, anticlockwise from the right of the image.
    """
    arm_angle = np.radians(arm_angle_deg)
    arm_direction = np.array([np.cos(arm_angle), -np.sin(arm_angle), 0])
    middle_pose = poses[len(poses) // 2]
    outermost_index = np.argmax(mesh.vertices @ middle_pose[:3, :3].T @ arm_direction)
    grasp_in_object = np.append(mesh.vertices[outermost_index], 1)
    shoulder = (middle_pose @ grasp_in_object)[:3] + _ARM_LENGTH_M * arm_direction
    hand_poses = []
    for pose in poses:
        grasp_in_camera = (pose @ grasp_in_object)[:3]
        dx, dy, _ = shoulder - grasp_in_camera
        hand_poses.append(make_translation(grasp_in_camera) @ make_rotation([0, 0, np.arctan2(dy, dx)]))
    return hand_poses
