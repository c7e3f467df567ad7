"""Align the instances of one label: give them a common facing, and give every frame a phase.

Black 1999 (section 3) aligned the coefficient trajectories by hand. Here dynamic time warping alternates with
re-estimation of the template.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter

from flow_recognition.common.array_types import Float32Array
from flow_recognition.errors import InputError
from flow_recognition.events.alignment.instance import EventInstance
from flow_recognition.events.alignment.period import compute_autocorrelation, find_periods
from flow_recognition.events.alignment.time_warping import Phases, build_template, warp_to_template
from flow_recognition.events.model.motion_model import mirror_flow

_ALIGNMENT_PATCH_SIDE = 12
_BLUR_STD_CELLS = 0.7
_PRINCIPAL_COMPONENT_COUNT = 32
_ALIGNMENT_ITERATION_COUNT = 3
_MAX_MIRRORED_COST_RATIO = 0.85
"""An instance is mirrored only if that lowers its cost below this ratio, so a symmetric motion stays as recorded."""

# Evidence required to classify a motion as cyclic
_MIN_TRANSLATING_CYCLE_COUNT = 0.8
_MIN_TRANSLATING_CORRELATION = 0.45
_MIN_CYCLE_COUNT = 2.5
_MIN_CORRELATION = 0.6


@dataclass(frozen=True, eq=False)
class InstanceSignal:
    """An instance with the time series that alignment compares.

    Attributes:
        instance: The instance.
        features: Shape (frames, components): the principal components of its normalized flow, at its facing.
        mirrored_features: The same at the opposite facing.
        linear_phases: Each frame's phase at a constant rate.
    """

    instance: EventInstance
    features: Float32Array
    mirrored_features: Float32Array
    linear_phases: Phases

    def mirror(self) -> "InstanceSignal":
        """Return this signal with the opposite facing."""
        instance = replace(self.instance, facing=-self.instance.facing)
        return InstanceSignal(instance, self.mirrored_features, self.features, self.linear_phases)


def normalize_flows(flows: Float32Array) -> Float32Array:
    """Blur `flows`, compress their magnitude and scale them to unit mean energy per frame.

    Comparisons of the result depend little on the subject's build and speed. The shape is (frames, 2, side, side).
    """
    blurred = gaussian_filter(flows, (0, 0, _BLUR_STD_CELLS, _BLUR_STD_CELLS))
    speeds = np.linalg.norm(blurred, axis=1, keepdims=True)
    rms = np.sqrt(np.square(blurred).mean())
    compressed = blurred / np.sqrt(speeds + rms + 1e-9)
    mean_frame_energy = np.square(compressed).sum(axis=(1, 2, 3)).mean()
    return np.asarray(compressed / np.sqrt(mean_frame_energy + 1e-12), np.float32)


def is_cyclic(instances: Sequence[EventInstance], aspect: float) -> bool:
    """Return whether the instances of one label show a cyclic motion.

    An annotated `cyclic` value decides. Otherwise a stationary instance with annotated times implies a one-shot
    motion. Otherwise the motion is cyclic if its instances contain enough well-correlated cycles.
    """
    annotations = [instance.example.cyclic for instance in instances if instance.example.cyclic is not None]
    if annotations:
        return any(annotations)
    if any(instance.example.start is not None and not instance.is_translating for instance in instances):
        return False

    signals, _ = _compute_signals(instances, aspect)
    estimate = _estimate_periods(instances, signals)
    if not estimate:
        return False
    periods, correlation = estimate
    durations_s = [instance.end - instance.start for instance in instances]
    cycle_count = np.median(np.divide(durations_s, periods))
    is_repeated = cycle_count >= _MIN_CYCLE_COUNT
    is_correlated = correlation > _MIN_CORRELATION
    if _is_majority_translating(instances):
        # A subject crosses the image within few cycles, or else its changing aspect weakens the correlation.
        is_brief_gait = is_correlated and cycle_count >= _MIN_TRANSLATING_CYCLE_COUNT
        return bool(is_brief_gait or (is_repeated and correlation > _MIN_TRANSLATING_CORRELATION))
    return bool(is_repeated and is_correlated)


def compute_instance_signals(
    instances: Sequence[EventInstance], aspect: float, cyclic: bool, allow_mirroring: bool
) -> list[InstanceSignal]:
    """Return the signals of the instances of one label. Translating instances get their final facing here.

    Raises:
        InputError: `cyclic` is true, but no instance has a period.
    """
    if allow_mirroring:
        instances = _orient_by_velocity(instances, aspect)
    signals, mirrored_signals = _compute_signals(instances, aspect)
    linear_phases = _compute_linear_phases(instances, signals, cyclic)
    return list(map(InstanceSignal, instances, signals, mirrored_signals, linear_phases))


def align_signals(signals: Sequence[InstanceSignal], cyclic: bool, allow_mirroring: bool) -> list[InstanceSignal]:
    """Return copies of `signals` whose instances have `phases` and `facing` set, by alignment with one template."""
    linear_phases = [signal.linear_phases for signal in signals]

    # Cycles start at any phase and instances may face either way, so the mean of all would be blurred. The initial
    # template is therefore one instance: the longest if cyclic, otherwise the one of median length.
    indices_by_length = np.argsort([len(signal.features) for signal in signals])
    reference = signals[indices_by_length[-1 if cyclic else len(signals) // 2]]
    template = build_template([reference.features], [reference.linear_phases], cyclic)

    for _ in range(_ALIGNMENT_ITERATION_COUNT):
        warps = [_warp_best_facing(signal, template, cyclic, allow_mirroring) for signal in signals]
        oriented_signals = [signal for signal, _ in warps]
        phases = [signal_phases for _, signal_phases in warps]
        if not cyclic:
            phases = _equalize_phases(phases, linear_phases)
        template = build_template([signal.features for signal in oriented_signals], phases, cyclic)

    # The majority defines the unmirrored facing.
    if np.mean([signal.instance.facing for signal in oriented_signals]) < 0:
        oriented_signals = [signal.mirror() for signal in oriented_signals]
    return [
        replace(signal, instance=replace(signal.instance, phases=signal_phases))
        for signal, signal_phases in zip(oriented_signals, phases, strict=True)
    ]


def _warp_best_facing(
    signal: InstanceSignal, template: Float32Array, cyclic: bool, allow_mirroring: bool
) -> tuple[InstanceSignal, Phases]:
    """Return `signal` or its mirror image, whichever matches `template`, and its phases."""
    if not allow_mirroring or signal.instance.is_translating:
        phases, _ = warp_to_template(signal.features, signal.linear_phases, template, cyclic)
        return signal, phases
    recorded = signal if signal.instance.facing > 0 else signal.mirror()
    phases, cost = warp_to_template(recorded.features, signal.linear_phases, template, cyclic)
    mirrored_phases, mirrored_cost = warp_to_template(
        recorded.mirrored_features, signal.linear_phases, template, cyclic
    )
    if mirrored_cost < _MAX_MIRRORED_COST_RATIO * cost:
        return recorded.mirror(), mirrored_phases
    return recorded, phases


def _is_majority_translating(instances: Sequence[EventInstance]) -> bool:
    """Return whether at least half of the instances translate. A few do in any label of a wide motion, as a swipe."""
    return 2 * sum(instance.is_translating for instance in instances) >= len(instances)


def _orient_by_velocity(instances: Sequence[EventInstance], aspect: float) -> list[EventInstance]:
    """Mirror the instances that move against the majority's horizontal direction (rightward in a tie).

    Using the majority, not a fixed direction, lets "left" and "right" remain distinct labels.
    """
    directions = [np.sign(instance.compute_velocity(aspect)[0]) for instance in instances]
    majority_direction = np.sign(sum(directions) + 0.5)
    return [
        replace(instance, facing=-1) if direction == -majority_direction else instance
        for instance, direction in zip(instances, directions, strict=True)
    ]


def _compute_signals(
    instances: Sequence[EventInstance], aspect: float
) -> tuple[list[Float32Array], list[Float32Array]]:
    """Project each instance's normalized flow, and its mirror image, onto the principal components of both.

    Returns:
        The signals and the mirrored signals, each of shape (frames, components).
    """
    sequences = [normalize_flows(instance.pool_flows(aspect, _ALIGNMENT_PATCH_SIDE)) for instance in instances]
    flattened = [flows.reshape(len(flows), -1) for flows in sequences]
    flattened_mirrored = [mirror_flow(flows).reshape(len(flows), -1) for flows in sequences]
    data_matrix = np.concatenate(flattened + flattened_mirrored)
    _, eigenvectors = np.linalg.eigh(data_matrix.T @ data_matrix)
    components = eigenvectors[:, -_PRINCIPAL_COMPONENT_COUNT:]
    return [flows @ components for flows in flattened], [flows @ components for flows in flattened_mirrored]


def _estimate_periods(
    instances: Sequence[EventInstance], signals: Sequence[Float32Array]
) -> tuple[list[float], float] | None:
    curves = [
        compute_autocorrelation(instance.times, signal) for instance, signal in zip(instances, signals, strict=True)
    ]
    return find_periods(curves, any(instance.is_translating for instance in instances))


def _compute_linear_phases(
    instances: Sequence[EventInstance], signals: Sequence[Float32Array], cyclic: bool
) -> list[Phases]:
    """Return the phase of each frame of each instance, assuming a constant rate."""
    if not cyclic:
        return [
            ((instance.times - instance.start) / (instance.end - instance.start)).clip(0, 1) for instance in instances
        ]
    estimate = _estimate_periods(instances, signals)
    if not estimate:
        raise InputError(
            f"{instances[0].example.location}: no cycle repeats in the instances of {instances[0].label!r}; "
            "record at least two cycles per instance, or mark the label as not cyclic"
        )
    periods, _ = estimate
    return [(instance.times - instance.start) / period for instance, period in zip(instances, periods, strict=True)]


def _equalize_phases(phases: Sequence[Phases], linear_phases: Sequence[Phases]) -> list[Phases]:
    """Match the pooled distribution of `phases` to that of `linear_phases`.

    On average over the instances, phase then advances at a constant rate, as the filter's dynamics assume.
    """
    warped_quantiles = np.sort(np.concatenate(phases))
    linear_quantiles = np.sort(np.concatenate(linear_phases))
    return [np.interp(instance_phases, warped_quantiles, linear_quantiles) for instance_phases in phases]
