"""Seeded random fault schedules against `TrajectoryExecutor`, each followed by a second start."""

import random
from itertools import product
from typing import NamedTuple

import pytest
from fake_cell import PLANNED_SPEED_RAD_S, FakeCell

from flow_recognition.settings import PendantSettings

SCHEDULE_COUNT = 1000
FAULT_VALUES = {
    "mutes_joint_states": [True],
    "freezes_stamps": [True],
    "freezes_positions": [True],
    "joint_state_delay_ticks": [2, 6, 12],
    "duplicates_joint_states": [True],
    "reorders_joint_states": [True],
    "joint_state_offset": [0.002, -0.008, 0.03, -0.045, 0.2, -1.5],
    "second_publisher": list(product((0.0, 0.04, 1.0), (0.3, -0.3, 0.0, 1000.0))),
    "mutes_controller_state": [True],
    "drops_cancels": [True],
    "is_stalled": [True],
    "pendant": [PendantSettings(speed_scaling=0.0), PendantSettings(speed_scaling=0.3)],
}


class Fault(NamedTuple):
    attribute: str
    value: object
    start_s: float
    end_s: float


def draw_schedule(rng):
    schedule = []
    for attribute in rng.sample(list(FAULT_VALUES), rng.randint(1, 4)):
        start_s = rng.choice([0.0, rng.uniform(0, 1.8), rng.uniform(0.4, 1.4)])
        duration_s = rng.choice([rng.uniform(0.05, 1), rng.uniform(1, 6), 1000.0])
        schedule.append(Fault(attribute, rng.choice(FAULT_VALUES[attribute]), start_s, start_s + duration_s))
    return schedule


def run_schedule(seed):
    """Assert the invariants for one schedule, and return the first session's halt message."""
    rng = random.Random(seed)
    cell = FakeCell(has_state_topic=rng.random() < 0.5)
    schedule = draw_schedule(rng)
    defaults = {fault.attribute: getattr(cell, fault.attribute) for fault in schedule}

    def apply_faults():
        for fault in schedule:
            is_active = fault.start_s <= cell.time < fault.end_s
            setattr(cell, fault.attribute, fault.value if is_active else defaults[fault.attribute])

    cell.on_tick = apply_faults
    messages = []
    for _ in range(2):
        message = cell.run_session()
        if cell.active_goal or cell.pending_goals:
            assert "has not confirmed the cancel" in (message or ""), (seed, schedule)
        messages.append(message)
        if message is None:
            break

    cell.on_tick = lambda: None
    vars(cell).update(defaults)
    cell.run_idle(0.4)
    assert cell.active_goal is None, (seed, schedule)
    assert not cell.pending_goals, (seed, schedule)
    assert cell.max_speed <= PLANNED_SPEED_RAD_S, (seed, schedule)
    return messages[0] or "completed"


@pytest.mark.slow
def test_no_fault_schedule_exceeds_planned_speed_or_leaves_goal_unreported():
    messages = [run_schedule(seed) for seed in range(SCHEDULE_COUNT)]
    outcomes = ["completed", "conflicting positions", "disagrees with", "no new position", "not confirmed the cancel"]
    for outcome in outcomes:
        assert sum(outcome in message for message in messages) >= 20, outcome
