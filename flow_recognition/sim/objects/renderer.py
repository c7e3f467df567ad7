"""Render meshes with MuJoCo, through a pinhole camera with a headlight."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from flow_recognition.errors import InputError
from flow_recognition.frames.color import convert_to_bgr, convert_to_gray
from flow_recognition.objects.geometry.sidecar import Intrinsics
from flow_recognition.sim.dependencies import EGL_ERROR_MESSAGE, mujoco
from flow_recognition.sim.objects.mesh import Mesh
from flow_recognition.sim.textures import FloatImage
from flow_recognition.teaching.viewpoints.poses import Pose

_LENS_BLUR_SIGMA_PX = 0.6  # Reduces aliasing; multisampling would triple the time of a frame.
_MIN_INTENSITY = 20  # Of a surface with zero albedo, so that no mesh renders as black.

# The world is the camera's optical frame. MuJoCo's own cameras look along -z, with y up.
_MJCF_TEMPLATE = """
<mujoco>
  <compiler inertiafromgeom="false"/>
  <statistic extent="1"/>
  <visual>
    <global offwidth="{width}" offheight="{height}"/>
    <quality offsamples="0" shadowsize="0"/>
    <map znear="0.01" zfar="100"/>
    <headlight ambient="{ambient} {ambient} {ambient}" diffuse="{diffuse} {diffuse} {diffuse}" specular="0 0 0"/>
  </visual>
  <worldbody><camera quat="0 1 0 0" fovy="{fov}"/></worldbody>
</mujoco>
"""


class Renderer:
    """An offscreen renderer, which holds an OpenGL context until its `with` block ends.

    Args:
        meshes: The meshes of the scene.
        fov: The vertical field of view, in degrees.
        size: The image's width and height, in pixels.
        shaded: If false, the lighting is ambient only.

    Raises:
        InputError: EGL does not start.
    """

    def __init__(self, meshes: Sequence[Mesh], fov: float, size: tuple[int, int], shaded: bool = True) -> None:
        self.intrinsics = Intrinsics.from_fov(fov, *size)
        width, height = size
        ambient = 0.5 if shaded else 1
        mjcf = _MJCF_TEMPLATE.format(width=width, height=height, fov=fov, ambient=ambient, diffuse=1 - ambient)
        spec = mujoco.MjSpec.from_string(mjcf)
        for index, mesh in enumerate(meshes):
            _add_body(spec, str(index), mesh)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        try:
            self._renderer = mujoco.Renderer(self._model, height, width, max_geom=len(meshes))
        except Exception as error:  # Its type depends on which of the libraries is missing.
            raise InputError(f"{EGL_ERROR_MESSAGE} ({error})") from error
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_CULL_FACE] = False  # Not every mesh is closed.

    def __enter__(self) -> "Renderer":
        return self

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def set_poses(self, poses: Sequence[Pose]) -> None:
        """Set the pose of each mesh in the camera's optical frame."""
        for position, quaternion, pose in zip(self._data.mocap_pos, self._data.mocap_quat, poses, strict=True):
            position[:] = pose[:3, 3]
            mujoco.mju_mat2Quat(quaternion, pose[:3, :3].ravel())
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
        self._renderer.update_scene(self._data, camera=0)

    def render_image(self) -> NDArray[np.uint8]:
        """Return the greyscale image, over black."""
        return convert_to_gray(self.render_color_image())

    def render_color_image(self, background: NDArray[np.uint8] | None = None) -> NDArray[np.uint8]:
        """Return the BGR image, composited over the greyscale or BGR `background`, or over black."""
        image = cv2.cvtColor(self._renderer.render(), cv2.COLOR_RGB2BGR)
        if background is not None:
            image = np.where(image > 0, image, convert_to_bgr(background))  # No channel of a lit surface is zero.
        return np.asarray(cv2.GaussianBlur(image, (5, 5), _LENS_BLUR_SIGMA_PX), np.uint8)

    def render_unblurred_image(self) -> NDArray[np.uint8]:
        """Return the greyscale image without lens blur. Exactly the background pixels are zero."""
        return np.asarray(cv2.cvtColor(self._renderer.render(), cv2.COLOR_RGB2GRAY), np.uint8)

    def render_segmentation(self) -> NDArray[np.int32]:
        """Return the mesh index of each pixel, or -1 for the background."""
        self._renderer.enable_segmentation_rendering()
        labels = np.array(self._renderer.render()[..., 0], np.int32)
        self._renderer.disable_segmentation_rendering()
        return labels


def albedo_to_intensity(albedo: ArrayLike) -> FloatImage:
    """Return the rendered intensity of `albedo` (0 to 255) under full illumination."""
    return np.asarray(_MIN_INTENSITY + np.asarray(albedo) * (1 - _MIN_INTENSITY / 255), np.float32)


def _add_body(spec: Any, name: str, mesh: Mesh) -> None:
    intensity = np.rint(albedo_to_intensity(mesh.texture)).astype(np.uint8)
    height, width = intensity.shape[:2]
    texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height, nchannel=3)
    texture.data = cv2.cvtColor(convert_to_bgr(intensity), cv2.COLOR_BGR2RGB).tobytes()
    spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    spec.add_mesh(
        name=name,
        uservert=mesh.vertices.ravel().tolist(),
        userface=mesh.faces.ravel().tolist(),
        usertexcoord=mesh.uv.ravel().tolist(),
        userfacetexcoord=list(range(mesh.faces.size)),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,  # The other modes reject a mesh without volume.
    )
    body = spec.worldbody.add_body(mocap=True)
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, material=name, contype=0, conaffinity=0)
