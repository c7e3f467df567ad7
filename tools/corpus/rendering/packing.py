"""Packs the shapes of a scene into the record arrays that the kernels read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tools.corpus.rendering.textures import TILE_SIZE_PX, build_atlas
from tools.corpus.scene import Limb, Shape

MIN_LENGTH_M = 1e-5

SHAPE_DTYPE = np.dtype(
    [
        # Constant. A limb extends along its local z axis, from 0 to `length`.
        ("is_limb", "i8"),
        ("first_pose", "i8"),
        ("pose_stride", "i8"),  # 0 for a static shape, otherwise 1.
        ("start_radius", "f8"),
        ("end_radius", "f8"),
        ("depth_ratio", "f8"),
        ("cap_ratio", "f8"),
        ("albedo", "f8"),
        ("contrast", "f8"),
        ("tile", "i8"),
        ("texels_per_m", "f8"),
        ("texel_offset", "f8"),
        # Updated in every frame, in the shape's local coordinates.
        ("length", "f8"),
        ("low", "f8", 3),  # The corners of the bounding box.
        ("high", "f8", 3),
        ("eye", "f8", 3),  # The camera's position.
        ("ray", "f8", (3, 3)),  # Maps (column, row, 1) to the ray direction of unit depth.
        ("sun", "f8", 3),
        ("up", "f8", 3),
        ("min_depth", "f8"),  # CULLED_DEPTH_M outside the view frustum.
        ("first_row", "i8"),
        ("end_row", "i8"),
    ]
)


class PackedShapes(NamedTuple):
    """All shapes of a scene.

    Attributes:
        records: Shape (shapes,), of `SHAPE_DTYPE`.
        poses: Shape (poses, 5, 3): the three local axes, the origin, and a limb's length (repeated).
    """

    records: NDArray[Any]
    poses: NDArray[Any]


def _compute_limb_poses(vectors: NDArray[Any]) -> NDArray[Any]:
    """Return poses from an array of shape (count, 3, 3) whose rows are the start, the end and the lateral axis."""
    axis = vectors[:, 1] - vectors[:, 0]
    axis[np.abs(axis).sum(axis=1) < MIN_LENGTH_M, 2] = 2 * MIN_LENGTH_M
    length = np.linalg.norm(axis, axis=1, keepdims=True)
    axis /= length
    # The offset keeps the cross product nonzero for a lateral axis that is parallel to the limb.
    depth_axis = np.cross(axis, vectors[:, 2] + (1e-6, 2.3e-6, 3.7e-6))
    depth_axis /= np.linalg.norm(depth_axis, axis=1, keepdims=True)
    return np.stack([np.cross(depth_axis, axis), depth_axis, axis, vectors[:, 0], length.repeat(3, axis=1)], axis=1)


def pack_shapes(shapes: list[Shape], frame_count: int, rng: np.random.Generator) -> PackedShapes:
    """Return `shapes` as arrays, with a random texture offset for every shape."""
    records = np.zeros(len(shapes), SHAPE_DTYPE)
    blocks = []
    for record, shape in zip(records, shapes, strict=True):
        if isinstance(shape, Limb):
            is_moving = max(np.ndim(vector) for vector in shape[:3]) > 1
            block = np.zeros((frame_count if is_moving else 1, 5, 3))
            block[:, 0] = shape.start
            block[:, 1] = shape.end
            block[:, 2] = shape.lateral_axis
            record["is_limb"] = True
            record["start_radius"], record["end_radius"] = shape.radii
            record["depth_ratio"] = shape.depth_ratio
            record["cap_ratio"] = max(shape.cap_ratio, 0.01)
        else:
            is_moving = np.ndim(shape.centre) > 1 or np.ndim(shape.rotation) > 2
            block = np.zeros((frame_count if is_moving else 1, 5, 3))
            block[:, :3] = np.swapaxes(shape.rotation, -1, -2)
            block[:, 3] = shape.centre
            record["high"] = shape.half_sizes
        blocks.append(block)
    pose_counts = np.array([len(block) for block in blocks])
    poses = np.concatenate(blocks)
    is_limb_pose = np.repeat(records["is_limb"] > 0, pose_counts)
    poses[is_limb_pose] = _compute_limb_poses(poses[is_limb_pose, :3])
    albedos, tiles, contrasts, tile_sizes_m = np.array([shape.material[:4] for shape in shapes]).T
    records["low"] = -records["high"]
    records["first_pose"] = np.cumsum(pose_counts) - pose_counts
    records["pose_stride"] = pose_counts > 1
    records["albedo"] = albedos
    records["tile"] = tiles % len(build_atlas())
    records["contrast"] = contrasts
    records["texels_per_m"] = TILE_SIZE_PX / tile_sizes_m
    records["texel_offset"] = rng.uniform(0, TILE_SIZE_PX, len(shapes))
    return PackedShapes(records, poses)
