"""`StopInput` on a fake clock, alone and as the stop request of the executor."""

import pytest
from fake_cell import MOVE_DISTANCE_RAD, FakeCell

from flow_recognition.teaching.execution.scheduler import Scheduler
from flow_recognition.teaching.execution.stop_input import StopInput

TIMEOUT_S = 0.5


class FakeClock:
    time_s = 0.0

    def __call__(self):
        return self.time_s


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def stop_input(clock):
    return StopInput("/stop", TIMEOUT_S, clock)


def test_stop_input_forbids_motion_before_first_message(stop_input):
    assert "no message received" in stop_input.find_stop_reason()


def test_stop_input_permits_motion_until_timeout(stop_input, clock):
    stop_input.add_message(False)
    clock.time_s = TIMEOUT_S
    assert stop_input.find_stop_reason() is None
    clock.time_s += 0.01
    assert "is silent" in stop_input.find_stop_reason()


def test_stop_input_counts_queue_delay_as_silence(stop_input):
    stop_input.add_message(False, queue_delay_s=2 * TIMEOUT_S)
    assert "is silent" in stop_input.find_stop_reason()


def test_stop_input_holds_true_for_timeout(stop_input, clock):
    stop_input.add_message(True)
    clock.time_s = TIMEOUT_S
    stop_input.add_message(False)
    assert "stop requested" in stop_input.find_stop_reason()
    clock.time_s += 0.01
    assert stop_input.find_stop_reason() is None


def test_stop_input_does_not_release_true_by_silence(stop_input, clock):
    stop_input.add_message(True)
    clock.time_s = 10 * TIMEOUT_S
    assert "is silent" in stop_input.find_stop_reason()


def test_polled_stop_cancels_active_goal():
    def poll_stop():
        if cell.displacement > MOVE_DISTANCE_RAD / 3:
            cell.scheduler.stop_reason = "stop requested"

    cell = FakeCell()
    cell.scheduler = Scheduler(lambda: cell.time, poll_stop)
    cell.state._scheduler = cell.scheduler
    assert cell.run_session() == "stop requested"
    assert cell.cancel_count == 1
    assert cell.displacement < MOVE_DISTANCE_RAD
