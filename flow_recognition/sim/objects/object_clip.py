"""A test clip of an object that moves in front of a fixed camera, with ground-truth masks and poses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.frames.frame import Frame
from flow_recognition.objects.geometry.sidecar import Intrinsics
from flow_recognition.sim.objects.hand import compute_hand_poses, make_hand_mesh
from flow_recognition.sim.objects.mesh import Mesh, make_mottled_mesh, tint_mesh
from flow_recognition.sim.objects.renderer import Renderer, albedo_to_intensity
from flow_recognition.sim.objects.trajectories import TRAJECTORY_SAMPLERS
from flow_recognition.sim.textures import generate_clutter, generate_random_dots, tint_randomly
from flow_recognition.teaching.viewpoints.poses import Pose, compute_look_at_pose, make_translation

BACKGROUNDS = ("black", "clutter", "camouflage")
_SKIN_COLOR_BGR = (120, 145, 195)
_DOT_SIZE_PX = 3
_TEXELS_PER_PIXEL = 4
"""Oversampled, so that texture filtering does not leave the object's dots softer than the background's."""


@dataclass(frozen=True, eq=False)
class ObjectTestClip:
    """An iterable of frames. The trajectory depends only on `motion` and `seed`, not on the appearance.

    Attributes:
        mesh: The object.
        motion: A key of `TRAJECTORY_SAMPLERS`.
        seed: Seeds the trajectory, the background, the hand and the noise.
        background: One of `BACKGROUNDS`. With `camouflage`, the object is unshaded and has the same grey
            random-dot texture as the background, so that only motion reveals it.
        held: Whether a hand holds the object.
        arm_angle_deg: The direction from which the arm enters, anticlockwise from the right. Random by default.
        retextured: Whether a random texture of a random colour replaces that of the mesh.
        distance: From the camera to the object, in metres.
        fov: The vertical field of view, in degrees.
        size: The image's width and height, in pixels.
        frame_count: The length of the clip.
        frame_rate: In hertz.
        noise_std: The standard deviation of the sensor noise, in grey levels. It is the same in all channels.
    """

    mesh: Mesh
    motion: str
    seed: int = 0
    background: str = "black"
    held: bool = False
    arm_angle_deg: float | None = None
    retextured: bool = False
    distance: float = 0.9
    fov: float = 30.0
    size: tuple[int, int] = (320, 240)
    frame_count: int = 16
    frame_rate: float = 15.0
    noise_std: float = 1.5

    def __post_init__(self) -> None:
        for name, choices in (("motion", TRAJECTORY_SAMPLERS), ("background", BACKGROUNDS)):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")

    def __iter__(self) -> Iterator[Frame]:
        images, _ = self._images_and_masks
        return (Frame(image, index / self.frame_rate) for index, image in enumerate(images))

    @property
    def masks(self) -> NDArray[np.bool_]:
        """The visible pixels of the object, without the hand. Shape (frames, height, width)."""
        _, masks = self._images_and_masks
        return masks

    @property
    def intrinsics(self) -> Intrinsics:
        return Intrinsics.from_fov(self.fov, *self.size)

    @cached_property
    def poses(self) -> list[Pose]:
        """The pose of the mesh in the camera's optical frame, for each frame."""
        rng = np.random.default_rng(self.seed)
        trajectory = TRAJECTORY_SAMPLERS[self.motion](rng)
        elevation = np.radians(rng.uniform(-5, 20))
        camera_direction = [0, -np.cos(elevation), np.sin(elevation)]
        world_to_camera = np.linalg.inv(compute_look_at_pose(np.zeros(3), camera_direction, self.distance))
        mesh_to_centre = make_translation(np.negative(self.mesh.bounding_box.centre))
        times = (np.arange(self.frame_count) - (self.frame_count - 1) / 2) / self.frame_rate
        return [world_to_camera @ trajectory(time) @ mesh_to_centre for time in times]

    @cached_property
    def _images_and_masks(self) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        texture_rng, hand_rng, noise_rng, tint_rng = np.random.default_rng(self.seed).spawn(4)
        background = self._generate_background(texture_rng, tint_rng)
        meshes = [self._apply_texture(texture_rng)]
        trajectories = [self.poses]
        if self.held:
            meshes.append(tint_mesh(make_hand_mesh(hand_rng), _SKIN_COLOR_BGR))
            arm_angle_deg = hand_rng.uniform(0, 360) if self.arm_angle_deg is None else self.arm_angle_deg
            trajectories.append(compute_hand_poses(self.mesh, self.poses, arm_angle_deg))
        images = []
        masks = []
        with Renderer(meshes, self.fov, self.size, shaded=self.background != "camouflage") as renderer:
            for poses in zip(*trajectories, strict=True):
                renderer.set_poses(poses)
                images.append(renderer.render_color_image(background))
                masks.append(renderer.render_segmentation() == 0)
        noise = self.noise_std * noise_rng.standard_normal(np.shape(masks), np.float32)
        noisy_images = np.array(images) + noise[..., None]
        return np.clip(np.rint(noisy_images), 0, 255).astype(np.uint8), np.array(masks)

    def _generate_background(self, rng: np.random.Generator, tint_rng: np.random.Generator) -> NDArray[np.uint8] | None:
        if self.background == "camouflage":
            return albedo_to_intensity(generate_random_dots(rng, self.size, _DOT_SIZE_PX)).astype(np.uint8)
        return tint_randomly(tint_rng, generate_clutter(rng, self.size)) if self.background == "clutter" else None

    def _apply_texture(self, rng: np.random.Generator) -> Mesh:
        vertices = self.mesh.vertices
        faces = self.mesh.faces
        if self.background == "camouflage":
            # Projected from the camera at mid-clip, because foreshortened dots would reveal the object.
            middle_pose = self.poses[self.frame_count // 2]
            points = vertices @ middle_pose[:3, :3].T + middle_pose[:3, 3]
            pixels = self.intrinsics.fx * points[:, :2] / points[:, 2:]
            texture = generate_random_dots(rng, (1024, 1024), _DOT_SIZE_PX * _TEXELS_PER_PIXEL).astype(np.uint8)
            return Mesh(vertices, faces, pixels[faces] * _TEXELS_PER_PIXEL / len(texture), texture)
        if not self.retextured:
            return self.mesh
        mottled_mesh = make_mottled_mesh(vertices, faces, int(rng.integers(2**31)))
        return tint_mesh(mottled_mesh, rng.integers(0, 256, 3))
