"""Data augmentation of flow patches, and their conversion to hard negatives.

Patches come from `TemporalFilterBank.pool_patches`. Their shape is (windows, stages, channels, side, side), and their
channels are vx, vy and speed.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from flow_recognition.common.array_types import Float32Array
from flow_recognition.events.features.patches import PATCH_SIDE
from flow_recognition.events.features.temporal_filter import STAGE_COUNT

_CONTROL_POINT_COUNT = 4
"""Smooth random fields are interpolated between this many values along each axis."""
_UPSAMPLING_MATRIX = np.asarray(
    cv2.resize(np.eye(_CONTROL_POINT_COUNT), (_CONTROL_POINT_COUNT, PATCH_SIDE), interpolation=cv2.INTER_LINEAR),
    np.float64,
)
"""Shape (side, control points): linear interpolation from the control points to the cells of a patch."""


@dataclass(frozen=True)
class AugmentationParams:
    """The distributions of data augmentation. A `log` value is a parameter of a log-normal factor.

    Attributes:
        segment_log_rate_std: Playback rate of a whole augmented pass over a segment.
        local_log_rate_std: Variation of the playback rate within a pass.
        frame_merge_probability: Probability that a pass has half the frame rate.
        position_std_extents: Position jitter of a window on an instance.
        log_scale_std: Scale jitter of a window on an instance.
        log_side_std: Independent jitter of the width and the height of every window.
        elastic_std_cells: Displacement of a patch's control points in the elastic deformation.
        local_log_gain_std: Spatially varying gain of a patch.
        global_log_gain_std: Uniform gain of a patch.
        input_noise_std: Noise on the classifier's inputs, in standard deviations of each feature.
        rate_knot_interval_s: Time between independent values of the local playback rate.
        phase_noise_std_classes: Label noise on the phase class of a window on an instance.
        near_miss_position_std_extents: Offset from the instance of a near-miss hard negative.
        near_miss_log_scale_std: Scale error of a near-miss hard negative.
        appearance_dropout_probability: Probability that a window has no appearance, as in a bag of flow alone.
        hard_negative_fraction: Fraction of all patches that `make_hard_negatives` converts.
        flicker_probability: Probability that such a patch imitates flicker; otherwise it is attenuated.
        attenuated_log_gain_mean: Gain of an attenuated patch.
        attenuated_log_gain_std: Standard deviation of that log gain.
        flicker_log_gain_mean: Gain of a flicker patch.
        flicker_log_gain_std: Standard deviation of that log gain.
        flicker_direction_std: Flow of a flicker patch relative to its speed.
        flicker_stage_decay: Attenuation of flicker by each stage of the temporal filter.
    """

    segment_log_rate_std: float
    local_log_rate_std: float
    frame_merge_probability: float
    position_std_extents: float
    log_scale_std: float
    log_side_std: float
    elastic_std_cells: float
    local_log_gain_std: float
    global_log_gain_std: float
    input_noise_std: float

    rate_knot_interval_s: float = 0.7
    phase_noise_std_classes: float = 0.3
    near_miss_position_std_extents: float = 0.25
    near_miss_log_scale_std: float = 0.35
    appearance_dropout_probability: float = 0.04
    hard_negative_fraction: float = 0.1
    flicker_probability: float = 0.5
    attenuated_log_gain_mean: float = -2.8
    attenuated_log_gain_std: float = 0.5
    flicker_log_gain_mean: float = -1.0
    flicker_log_gain_std: float = 0.8
    flicker_direction_std: float = 0.5
    flicker_stage_decay: float = 0.6

    @classmethod
    def from_strength(cls, strength: float) -> "AugmentationParams":
        """Return the parameters for an augmentation strength from 0 (many examples) to 1 (few examples)."""
        return cls(
            segment_log_rate_std=0.04 + 0.14 * strength,
            local_log_rate_std=0.2 * strength,
            frame_merge_probability=0.1 + 0.1 * strength,
            position_std_extents=0.04 + 0.02 * strength,
            log_scale_std=0.07 + 0.04 * strength,
            log_side_std=0.02 + 0.1 * strength,
            elastic_std_cells=0.7 * strength,
            local_log_gain_std=0.1 + 0.35 * strength,
            global_log_gain_std=0.08 + 0.15 * strength,
            input_noise_std=0.2 + 0.3 * strength,
        )


def augment_patches(patches: Float32Array, params: AugmentationParams, rng: np.random.Generator) -> Float32Array:
    """Return `patches` after a random elastic deformation and a random smooth gain, which preserve their class.

    People differ in build and speed, and flow is lost where clothing is textureless or matches the background.
    """
    patch_count = len(patches)

    # Separable elastic deformation: one linear interpolation matrix per patch and axis.
    cell_indices = np.arange(PATCH_SIDE)
    control_offsets = rng.normal(0, params.elastic_std_cells, (2, patch_count, _CONTROL_POINT_COUNT))
    source_positions = (cell_indices + control_offsets @ _UPSAMPLING_MATRIX.T).clip(0, PATCH_SIDE - 1)
    y_weights, x_weights = np.maximum(1 - np.abs(source_positions[..., None] - cell_indices), 0).astype(np.float32)
    deformed_in_x = (patches.reshape(patch_count, -1, PATCH_SIDE) @ x_weights.transpose(0, 2, 1)).reshape(patches.shape)
    deformed = y_weights[:, None, None] @ deformed_in_x

    control_shape = (patch_count, _CONTROL_POINT_COUNT, _CONTROL_POINT_COUNT)
    local_log_gains = rng.normal(0, params.local_log_gain_std, control_shape)
    global_log_gains = rng.normal(0, params.global_log_gain_std, (patch_count, 1, 1))
    gains = np.exp(_upsample_control_grid(local_log_gains + global_log_gains)).astype(np.float32)
    return np.asarray(deformed * gains[:, None, None])


def make_hard_negatives(patches: Float32Array, params: AugmentationParams, rng: np.random.Generator) -> Float32Array:
    """Return hard negatives with the same spatial layout as `patches`.

    Each is either attenuated far below the speed of an event, or given the oscillating flow that edges have under a
    flickering lamp.
    """
    patch_count = len(patches)
    is_flicker = rng.random(patch_count) < params.flicker_probability
    flicker_gains = rng.lognormal(params.flicker_log_gain_mean, params.flicker_log_gain_std, patch_count)
    attenuated_gains = rng.lognormal(params.attenuated_log_gain_mean, params.attenuated_log_gain_std, patch_count)
    gains = np.where(is_flicker, flicker_gains, attenuated_gains).astype(np.float32)
    negatives = patches * gains[:, None, None, None, None]

    # Flicker has the same speed map in every stage, here that of the second slowest, and a random flow direction.
    speed_maps = negatives[is_flicker, -2:-1, 2:]
    flicker_count = len(speed_maps)
    control_shape = (flicker_count, 1, 2, _CONTROL_POINT_COUNT, _CONTROL_POINT_COUNT)
    directions = _upsample_control_grid(rng.normal(0, params.flicker_direction_std, control_shape))
    stage_gains = params.flicker_stage_decay ** np.arange(STAGE_COUNT)
    stage_amplitudes = rng.standard_normal((flicker_count, STAGE_COUNT)) * stage_gains
    negatives[is_flicker, :, :2] = speed_maps * directions * stage_amplitudes[:, :, None, None, None]
    negatives[is_flicker, :, 2:] = speed_maps
    return negatives


def _upsample_control_grid(control_values: np.ndarray) -> np.ndarray:
    """Interpolate the last two axes bilinearly, from control points to the cells of a patch."""
    return np.asarray(_UPSAMPLING_MATRIX @ control_values @ _UPSAMPLING_MATRIX.T)
