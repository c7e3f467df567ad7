"""Lens distortion: the models of ``sensor_msgs/CameraInfo``, and undistortion of flow fields and motion masks.

The arm's sweeps are undistorted as images. A recognizer may receive only flow and masks, so it undistorts those, to the
same pinhole camera.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from flow_recognition.errors import InputError
from flow_recognition.flow.field import FlowField
from flow_recognition.frames.calibration import CameraCalibration

_POLYNOMIAL_MODELS = ("plumb_bob", "rational_polynomial", "")
"""Names of OpenCV's standard model. As in ``image_geometry``, the name does not limit the number of coefficients."""
_FISHEYE_MODELS = ("equidistant", "fisheye")
_POLYNOMIAL_COEFFICIENT_COUNT = 14
_FISHEYE_COEFFICIENT_COUNT = 4

_MAX_ASPECT_RATIO_ERROR = 0.01
"""Images whose aspect ratio is within this fraction of the calibration's are taken to be resized, not cropped."""
_SEARCH_STRIDE_CELLS = 4
_OUTSIDE_IMAGE_PX = -10.0


def check_camera_matrix(calibration: CameraCalibration) -> None:
    """Raise `InputError` unless ``calibration`` has a usable camera matrix and image size."""
    matrix = calibration.camera_matrix
    if not np.isfinite(matrix).all() or min(matrix[0, 0], matrix[1, 1]) <= 0:
        raise InputError(
            f"the camera is not calibrated: its camera matrix {list(calibration.k)} must be finite, "
            "with positive focal lengths; run camera_calibration"
        )
    width, height = calibration.image_size
    if min(width, height) <= 0:
        raise InputError(f"the camera is not calibrated: camera_info gives the image size {width}x{height}")


@dataclass(frozen=True)
class Distortion:
    """A lens distortion model.

    Attributes:
        coefficients: In OpenCV's order, padded with zeros to the model's full count. Empty for no distortion.
        is_fisheye: Whether the model is the equidistant one, instead of the radial-tangential polynomial.
    """

    coefficients: tuple[float, ...] = ()
    is_fisheye: bool = False

    @classmethod
    def from_calibration(cls, calibration: CameraCalibration) -> "Distortion":
        """Return the distortion of the images. As in ``image_geometry``, zero coefficients mean none in any model.

        Raises:
            InputError: If the model is not supported, or the coefficients do not fit it.
        """
        coefficients = list(calibration.d)
        while coefficients and coefficients[-1] == 0:
            coefficients.pop()
        if not coefficients:
            return cls()
        model_name = calibration.distortion_model.lower()
        if model_name not in _POLYNOMIAL_MODELS + _FISHEYE_MODELS:
            supported_names = ", ".join(filter(None, _POLYNOMIAL_MODELS + _FISHEYE_MODELS))
            raise InputError(
                f"the distortion model {calibration.distortion_model!r} is not one of {supported_names}; "
                "use the camera's rectified image topic"
            )
        is_fisheye = model_name in _FISHEYE_MODELS
        max_count = _FISHEYE_COEFFICIENT_COUNT if is_fisheye else _POLYNOMIAL_COEFFICIENT_COUNT
        if len(coefficients) > max_count or not np.isfinite(coefficients).all():
            raise InputError(
                f"the distortion model {calibration.distortion_model!r} takes at most {max_count} finite "
                f"coefficients, not {list(calibration.d)}; calibrate the camera"
            )
        padding = [0.0] * (max_count - len(coefficients))
        return cls(tuple(coefficients + padding), is_fisheye)

    def compute_pixel_map(
        self,
        input_matrix: NDArray[np.float64],
        output_matrix: NDArray[np.float64],
        output_size: tuple[int, int],
        output_rotation: NDArray[np.float64],
    ) -> NDArray[np.float32]:
        """Return the distorted image's (x, y) for each pixel of a pinhole image, shape (rows, columns, 2).

        Args:
            input_matrix: The camera matrix of the distorted image.
            output_matrix: The camera matrix of the pinhole image.
            output_size: The width and height of the pinhole image.
            output_rotation: The 3x3 rotation from the frame of the distorted image to that of the pinhole image.
        """
        init_map = cv2.fisheye.initUndistortRectifyMap if self.is_fisheye else cv2.initUndistortRectifyMap
        coefficients = np.array(self.coefficients or (0.0,) * _POLYNOMIAL_COEFFICIENT_COUNT)
        map_x, map_y = init_map(input_matrix, coefficients, output_rotation, output_matrix, output_size, cv2.CV_32FC1)
        return np.dstack([map_x, map_y]).astype(np.float32)


NO_DISTORTION = Distortion()


class FlowUndistorter:
    """Undistorts the flow fields and masks of one camera, image size and grid.

    Undistortion moves the image's periphery outwards. The maps therefore cover a canvas of twice the image's width and
    height, from which a window of the image's size is cut around each object.
    """

    def __init__(self, calibration: CameraCalibration, image_size: tuple[int, int], cell_px: int) -> None:
        """Precompute the maps for images of ``image_size`` (width, height) and cells of ``cell_px`` pixels.

        Raises:
            InputError: If the calibration is not usable, or is not that of these images.
        """
        check_camera_matrix(calibration)
        distortion = Distortion.from_calibration(calibration)
        rows, columns = FlowField.create_empty(0, 0, image_size, cell_px).grid_shape
        mask_matrix = _scale_camera_matrix(calibration, image_size, 2 / cell_px)
        canvas_matrix = mask_matrix.copy()
        canvas_matrix[:2, 2] += columns, rows
        mask_map = distortion.compute_pixel_map(mask_matrix, canvas_matrix, (4 * columns, 4 * rows), np.eye(3))
        cell_map = (mask_map[::2, ::2] + mask_map[1::2, 1::2] - np.float32(1)) / np.float32(4)

        # jacobians[row, column, i, j] is the derivative of distorted coordinate i by pinhole coordinate j.
        jacobians = np.stack([np.gradient(cell_map, axis=1), np.gradient(cell_map, axis=0)], axis=-1)
        is_invalid = _find_folded_cells(jacobians, canvas_matrix)
        jacobians[is_invalid] = np.eye(2)
        cell_map[is_invalid] = _OUTSIDE_IMAGE_PX
        mask_map[is_invalid.repeat(2, axis=0).repeat(2, axis=1)] = _OUTSIDE_IMAGE_PX
        self._mask_map = mask_map
        self._cell_map = cell_map
        self._inverse_jacobians = np.linalg.inv(jacobians)

    def undistort_object(self, field: FlowField, outline: NDArray[np.uint8]) -> tuple[FlowField, NDArray[np.uint8]]:
        """Return the flow and the outline of one object as a pinhole camera sees them, in a window centred on it.

        Args:
            field: The flow of the distorted image.
            outline: The object's mask in the distorted image, at two pixels a cell.
        """
        rows, columns = field.grid_shape
        top, left = self._find_window(outline)
        mask_map = self._mask_map[2 * top : 2 * (top + rows), 2 * left : 2 * (left + columns)]
        coverage = cv2.remap(outline, mask_map, None, cv2.INTER_LINEAR)
        undistorted_outline = (coverage > 127) * np.uint8(255)

        window = np.s_[top : top + rows, left : left + columns]
        vectors = np.zeros((rows, columns, 2), np.int16)
        vectors[field.grid_slices] = field.vectors
        # Interpolation would blend the object's flow with that of the background.
        sampled_vectors = cv2.remap(vectors, self._cell_map[window], None, cv2.INTER_NEAREST)
        sampled_mask = cv2.remap(field.to_dense_mask(), self._cell_map[window], None, cv2.INTER_NEAREST)
        inverse_jacobians = self._inverse_jacobians[window]
        undistorted_vectors = (
            inverse_jacobians[..., 0] * sampled_vectors[..., :1] + inverse_jacobians[..., 1] * sampled_vectors[..., 1:]
        )
        max_step = np.iinfo(np.int16).max
        undistorted_field = replace(
            field,
            origin=(0, 0),
            vectors=np.rint(undistorted_vectors).clip(-max_step, max_step).astype(np.int16),
            mask=np.asarray(sampled_mask, np.uint8),
            silhouette=undistorted_outline,
            subject=None,
        )
        return undistorted_field, undistorted_outline

    def _find_window(self, outline: NDArray[np.uint8]) -> tuple[int, int]:
        """Return the top and left canvas cell of the window that is centred on ``outline``."""
        left, top, width, height = cv2.boundingRect(outline)
        centre_cell = np.array([left + width / 2, top + height / 2]) / 2
        offsets = self._cell_map[::_SEARCH_STRIDE_CELLS, ::_SEARCH_STRIDE_CELLS] - centre_cell
        distances = np.hypot(offsets[..., 0], offsets[..., 1])
        canvas_cell = np.multiply(np.unravel_index(distances.argmin(), distances.shape), _SEARCH_STRIDE_CELLS)
        window_shape = np.array(self._cell_map.shape[:2]) // 2
        window_top, window_left = np.clip(canvas_cell - window_shape // 2, 0, window_shape).tolist()
        return window_top, window_left


@lru_cache(maxsize=2)
def get_flow_undistorter(calibration: CameraCalibration, image_size: tuple[int, int], cell_px: int) -> FlowUndistorter:
    """Return a cached `FlowUndistorter`."""
    return FlowUndistorter(calibration, image_size, cell_px)


def _scale_camera_matrix(
    calibration: CameraCalibration, image_size: tuple[int, int], scale: float
) -> NDArray[np.float64]:
    """Return the camera matrix of images of ``image_size``, which may have been resized, after scaling by ``scale``."""
    resize_factors = np.divide(image_size, calibration.image_size)
    if abs(resize_factors[0] / resize_factors[1] - 1) > _MAX_ASPECT_RATIO_ERROR:
        width, height = calibration.image_size
        raise InputError(f"the images are {image_size[0]}x{image_size[1]}, but camera_info describes {width}x{height}")
    matrix = calibration.camera_matrix
    matrix[:2, 2] += 0.5  # Scaling is about the image's corner, half a pixel from the first pixel's centre.
    matrix[:2] *= scale * resize_factors[:, None]
    matrix[:2, 2] -= 0.5
    return matrix


def _find_folded_cells(jacobians: NDArray[np.float32], canvas_matrix: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which canvas cells lie at or beyond the radius at which the distortion stops being invertible.

    Outside the calibrated field of view, a polynomial folds back into the image, and would show objects twice.
    """
    rows, columns = np.indices(jacobians.shape[:2])
    radii = np.hypot(2 * columns - canvas_matrix[0, 2], 2 * rows - canvas_matrix[1, 2])
    with np.errstate(all="ignore"):
        is_invertible = np.linalg.det(jacobians) > 1e-6
    return np.asarray(radii >= radii[~is_invertible].min(initial=np.inf))
