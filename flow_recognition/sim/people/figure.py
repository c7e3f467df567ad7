"""Render a posed person as textured 2D capsules, with the painter's algorithm."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.sim.people.body import BodyModel
from flow_recognition.sim.people.poses import BodyPose, LimbAngles
from flow_recognition.sim.textures import FloatImage

Point = NDArray[np.float64]

# The sign of each side's image x coordinate when the person faces the camera.
_RIGHT = -1
_LEFT = 1

# In body heights.
_ANKLE_HEIGHT = 0.035
_NECK_HEIGHT = 0.8
_HEEL_OFFSET = (-0.01, -0.012)
_TOE_OFFSET = (0.07, -0.02)

_HAND_TO_FOREARM_RATIO = 0.28
_FAR_SIDE_ATTENUATION = 0.35
_SHADOW_OPACITY = 0.35
_TEXELS_PER_BODY_HEIGHT = 220
_MIN_PROFILE_SIN_YAW = 0.3  # Above this, the far arm is drawn behind the torso.


class Capsule(NamedTuple):
    """A tapered body segment in the image plane. Lengths are in body heights, with y up from the floor.

    Attributes:
        radii: At `start` and at `end`.
        brightness: The gain of the texture.
        roundness: Below 1, the end caps are flattened.
    """

    start: Point
    end: Point
    radii: tuple[float, float]
    texture: FloatImage
    brightness: float = 1
    roundness: float = 1


def build_capsules(body: BodyModel, pose: BodyPose, yaw_deg: float) -> list[Capsule]:
    """Return the body segments, farthest first. At yaw 0 the person faces the camera, and at 90 the image's right."""
    skeleton = _Skeleton(body, pose, yaw_deg)
    far_side = _LEFT if skeleton.sin_yaw > 0 else _RIGHT
    far_arm = skeleton.build_arm(far_side)
    near_arm = skeleton.build_arm(-far_side)
    legs = skeleton.build_leg(far_side) + skeleton.build_leg(-far_side)
    upper_body = skeleton.build_upper_body()
    if abs(skeleton.sin_yaw) > _MIN_PROFILE_SIN_YAW:
        return far_arm + legs + upper_body + near_arm
    return legs + upper_body + far_arm + near_arm


class _Skeleton:
    """The forward kinematics of a pose, under orthographic projection."""

    def __init__(self, body: BodyModel, pose: BodyPose, yaw_deg: float) -> None:
        self._body = body
        self._pose = pose
        self.sin_yaw = math.sin(math.radians(yaw_deg))
        self._cos_yaw = math.cos(math.radians(yaw_deg))
        self._leg_joints = {}  # Relative to the pelvis.
        for side, angles in zip((_RIGHT, _LEFT), pose.legs, strict=True):
            hip = self._project(lateral=0.043 * body.girth * side)
            self._leg_joints[side] = self._compute_joints(hip, angles, side, body.leg_length)
        hip_height = -min(ankle[1] for _, _, ankle in self._leg_joints.values())
        self._pelvis = self._project(up=_ANKLE_HEIGHT + hip_height)
        lean = math.radians(pose.torso_lean)
        self._spine = (_NECK_HEIGHT - body.leg_length) * self._project(0, math.cos(lean), math.sin(lean))
        self._neck = self._pelvis + self._spine

    def build_leg(self, side: int) -> list[Capsule]:
        """Return the foot, the shank and the thigh."""
        body = self._body
        hip, knee, ankle = (self._pelvis + joint for joint in self._leg_joints[side])
        heel_forward, heel_up = _HEEL_OFFSET
        toe_forward, toe_up = _TOE_OFFSET
        heel = ankle + self._project(0, heel_up, heel_forward)
        toe = ankle + self._project(0.018 * side, toe_up, toe_forward)
        cuff = ankle + self._project(up=0.015)
        brightness = self._compute_brightness(side)
        return [
            Capsule(heel, toe, (0.024, 0.017), body.hair_texture, brightness),
            Capsule(knee, cuff, (0.037 * body.girth, 0.026), body.trouser_texture, brightness),
            Capsule(hip, knee, (0.051 * body.girth, 0.037 * body.girth), body.trouser_texture, brightness),
        ]

    def build_arm(self, side: int) -> list[Capsule]:
        """Return the hand, the forearm and the upper arm."""
        body = self._body
        shoulder = self._neck + self._project(0.098 * body.girth * side, -0.035)
        _, elbow, wrist = self._compute_joints(shoulder, self._pose.arms[side == _LEFT], side, body.arm_length)
        fingertip = wrist + _HAND_TO_FOREARM_RATIO * (wrist - elbow)
        forearm_texture = body.shirt_texture if body.has_long_sleeves else body.skin_texture
        brightness = self._compute_brightness(side)
        return [
            Capsule(wrist, fingertip, (0.019, 0.021), body.skin_texture, brightness),
            Capsule(elbow, wrist, (0.026 * body.girth, 0.019), forearm_texture, brightness),
            Capsule(shoulder, elbow, (0.033 * body.girth, 0.027 * body.girth), body.shirt_texture, 1.08 * brightness),
        ]

    def build_upper_body(self) -> list[Capsule]:
        """Return the head and the torso."""
        body = self._body
        chest = self._neck - 0.12 * self._spine
        waist = self._pelvis + 0.1 * self._spine
        chest_radius = body.girth * math.hypot(0.103 * self._cos_yaw, 0.064 * self.sin_yaw)
        waist_radius = body.girth * math.hypot(0.09 * self._cos_yaw, 0.064 * self.sin_yaw)
        torso = Capsule(chest, waist, (chest_radius, waist_radius), body.shirt_texture, roundness=0.45)
        return [*self._build_head(), torso]

    def _build_head(self) -> list[Capsule]:
        def build_part(x: float, top: float, bottom: float, radii: tuple[float, float], texture: FloatImage) -> Capsule:
            return Capsule(self._neck + np.array([x, top]), self._neck + np.array([x, bottom]), radii, texture)

        skin_texture = self._body.skin_texture
        hair_texture = self._body.hair_texture
        neck = build_part(0, 0.05, 0, (0.024, 0.026), skin_texture)._replace(brightness=0.85)
        hair = build_part(0, 0.11, 0.095, (0.057, 0.053), hair_texture)
        nose = build_part(0.058 * self.sin_yaw, 0.088, 0.076, (0.005, 0.009), skin_texture)
        face = build_part(0.014 * self.sin_yaw, 0.095, 0.065, (0.045, 0.04), skin_texture)._replace(roundness=0.85)
        capsules = [neck, hair, nose, face]
        for side in (_RIGHT, _LEFT):
            is_eye_visible = side * self.sin_yaw < 0.7
            if is_eye_visible:
                eye_azimuth = math.asin(self.sin_yaw) * 0.65 + side * 0.45
                eye_x = 0.01 * self.sin_yaw + 0.044 * math.sin(eye_azimuth)
                capsules.append(build_part(eye_x, 0.096, 0.093, (0.0055, 0.0055), hair_texture))
        return capsules

    def _project(self, lateral: float = 0, up: float = 0, forward: float = 0) -> Point:
        """Project a vector from the body frame to the image plane."""
        return np.array([lateral * self._cos_yaw + forward * self.sin_yaw, up])

    def _compute_joints(self, root: Point, angles: LimbAngles, side: int, length: float) -> tuple[Point, Point, Point]:
        """Return the proximal, middle and distal joints of a limb with two equal segments."""
        abduction, flexion = np.radians(angles).reshape(2, 2)
        lateral = side * np.sin(abduction)
        up = -np.cos(abduction) * np.cos(flexion)
        forward = np.cos(abduction) * np.sin(flexion)
        upper_direction, lower_direction = map(self._project, lateral, up, forward)
        return root, root + upper_direction * length / 2, root + (upper_direction + lower_direction) * length / 2

    def _compute_brightness(self, side: int) -> float:
        return 1 - _FAR_SIDE_ATTENUATION * max(side * self.sin_yaw, 0)


def draw_figure(
    image: FloatImage, capsules: Iterable[Capsule], foot_point: tuple[float, float], height_px: float
) -> None:
    """Draw, in place, a figure that is `height_px` tall and stands on the pixel `foot_point`, with a contact shadow."""
    origin = np.array(foot_point)
    rows, columns = _compute_roi(image, origin, origin, 0.45 * height_px)
    y, x = _make_pixel_grid(rows, columns, origin)
    shadow = np.exp(-((x / (0.17 * height_px)) ** 2) - (y / (0.03 * height_px)) ** 2)
    image[rows, columns] *= 1 - _SHADOW_OPACITY * shadow
    for capsule in capsules:
        start_px = foot_point + capsule.start * (height_px, -height_px)
        end_px = foot_point + capsule.end * (height_px, -height_px)
        _draw_capsule(image, capsule, start_px, end_px, height_px)


def _draw_capsule(image: FloatImage, capsule: Capsule, start_px: Point, end_px: Point, height_px: float) -> None:
    margin_px = max(capsule.radii) * height_px + 1
    rows, columns = _compute_roi(image, start_px, end_px, margin_px)
    region = image[rows, columns]
    if not region.size:
        return
    y, x = _make_pixel_grid(rows, columns, start_px)
    length = max(math.dist(start_px, end_px), 1e-6)
    cos, sin = ((end_px - start_px) / length).tolist()
    axial = x * cos + y * sin
    lateral = y * cos - x * sin
    clamped_axial = axial.clip(0, length)
    start_radius, end_radius = capsule.radii
    radius = height_px * (start_radius + (end_radius - start_radius) * clamped_axial / length)
    distance = np.hypot((axial - clamped_axial) / capsule.roundness, lateral)
    # The texture is fixed to the segment, so that its optical flow is the segment's motion.
    u = (lateral * _TEXELS_PER_BODY_HEIGHT / height_px).astype(np.float32)
    v = (axial * _TEXELS_PER_BODY_HEIGHT / height_px).astype(np.float32)
    albedo = cv2.remap(capsule.texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    shading = capsule.brightness * (1.1 - 0.32 * (lateral / radius) ** 2)
    alpha = (radius - distance + 0.5).clip(0, 1)
    region += alpha * (albedo * shading - region)


def _compute_roi(image: FloatImage, start: Point, end: Point, margin_px: float) -> tuple[slice, slice]:
    """Return the rows and columns of the padded bounding box of two points, clipped to `image`."""
    corners = np.array([np.minimum(start, end) - margin_px, np.maximum(start, end) + margin_px + 1])
    (left, top), (right, bottom) = corners.clip(0, image.shape[::-1]).astype(int)
    return slice(top, bottom), slice(left, right)


def _make_pixel_grid(rows: slice, columns: slice, origin: Point) -> tuple[FloatImage, FloatImage]:
    """Return the broadcastable y and x coordinates of a region, relative to `origin`."""
    x = np.arange(columns.start, columns.stop, dtype=np.float32) - float(origin[0])
    y = np.arange(rows.start, rows.stop, dtype=np.float32) - float(origin[1])
    return np.asarray(y[:, None], np.float32), np.asarray(x, np.float32)
