"""``python -m benchmarks [NAME...]`` prints every metric with its target, as a Markdown table."""

import sys
from importlib import import_module

from benchmarks.support.harness import DATA_DIRECTORY
from flow_recognition.common.paths import is_directory

BENCHMARK_MODULES = {
    "condensation": "speed.condensation",
    "kernels": "speed.kernels",
    "gestures": "accuracy.gestures",
    "actions": "accuracy.actions",
    "words": "accuracy.words",
    "hands": "accuracy.hands",
    "triggers": "accuracy.triggers",
    "rejection": "accuracy.rejection",
    "builtin": "accuracy.builtin",
    "crowd": "accuracy.crowd",
    "showing": "accuracy.few_shot",
    "real_objects": "accuracy.real_objects",
    "backgrounds": "accuracy.backgrounds",
    "open_set": "accuracy.open_set",
    "masks": "accuracy.masks",
    "objects": "accuracy.objects",
    "arm_teaching": "accuracy.arm_teaching",
    "next_view": "accuracy.next_view",
    "hand_eye": "accuracy.hand_eye",
    "localization": "accuracy.localization",
    "speed": "speed.detection",
    "doors": "speed.interfaces",
    "growth": "speed.input_size",
    "half_hour": "speed.long_video",
    "scaling": "speed.scaling",
    "scaling_trainers": "speed.scaling_trainers",
    "planning": "planning",
    "live": "speed.live",
}
"""For every NAME, in the default order, the module whose `run_benchmark` yields its rows."""
SYNTHETIC_BENCHMARKS = {"condensation", "kernels", "hand_eye", "localization"}
"""These generate their inputs, so they run without the data sets."""


def main() -> None:
    """Run the benchmarks that the command line names, or all of them."""
    names = sys.argv[1:] or list(BENCHMARK_MODULES)
    unknown_names = sorted(set(names) - set(BENCHMARK_MODULES))
    if unknown_names:
        sys.exit(f"unknown benchmark {', '.join(unknown_names)}; choose from {', '.join(BENCHMARK_MODULES)}")
    print("| Metric | Target | Measured |\n|---|---|---|")
    for name in names:
        if name not in SYNTHETIC_BENCHMARKS and not is_directory(DATA_DIRECTORY):
            print(f"| {name} | | skipped: {DATA_DIRECTORY} does not exist |")
            continue
        module = import_module(f"benchmarks.{BENCHMARK_MODULES[name]}")
        for row in module.run_benchmark():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
