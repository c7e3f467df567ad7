"""Import the libraries of the `sim` extra for headless rendering, or raise an `InputError`."""

import os

from flow_recognition.errors import InputError

EGL_ERROR_MESSAGE = (
    "rendering needs EGL, which did not start. On Debian or Ubuntu: "
    "sudo apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libopengl0"
)

os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo reads it once, on import.
try:
    import mujoco
    import trimesh
except ModuleNotFoundError as error:
    raise InputError(f"rendering needs {error.name}. In the source directory: pip install '.[sim]'") from error
except (AttributeError, ImportError, OSError, RuntimeError) as error:  # PyOpenGL raises these for a missing library.
    raise InputError(f"{EGL_ERROR_MESSAGE} ({error})") from error

__all__ = ["EGL_ERROR_MESSAGE", "mujoco", "trimesh"]
