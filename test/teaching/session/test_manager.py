"""`SessionManager` without a cell: its response to the stop input, and the results of failed identifications."""

from types import SimpleNamespace

import pytest
from fake_cell import FakeCell

from flow_recognition.errors import InputError
from flow_recognition.settings import SessionSettings, TrainerSettings
from flow_recognition.teaching.robot.rig_file import DEMO_RIG_PATH
from flow_recognition.teaching.session import identify_task
from flow_recognition.teaching.session.manager import SessionManager
from flow_recognition.teaching.session.status import IdentificationResult, SessionReporter

OPTIONS = SessionSettings(object_name="mug")
STOP_REASON = "stop requested"


def ignore_arguments(*_arguments):
    pass


@pytest.fixture
def trainer(tmp_path, monkeypatch):
    """A `manager` whose sessions wait for the cell's topics, its `reporter`, its `results` and its `stop_reason`."""
    monkeypatch.setattr(identify_task, "load_object_model", ignore_arguments)
    trainer = SimpleNamespace(results=[], stop_reason=None)
    trainer.reporter = SessionReporter(
        on_status=ignore_arguments,
        on_belief=ignore_arguments,
        on_result=trainer.results.append,
        on_move=ignore_arguments,
        log_info=ignore_arguments,
        log_warning=ignore_arguments,
    )
    settings = TrainerSettings(rig=str(DEMO_RIG_PATH), folder=str(tmp_path / "objects"), model=str(tmp_path / "m.npz"))
    trainer.manager = SessionManager(
        settings, trainer.reporter, lambda _: FakeCell(), list, lambda: trainer.stop_reason
    )
    return trainer


@pytest.mark.parametrize("start_session", [SessionManager.start_teaching, SessionManager.start_identification])
def test_stop_input_blocks_start(trainer, start_session):
    trainer.stop_reason = STOP_REASON
    with pytest.raises(InputError, match=STOP_REASON):
        start_session(trainer.manager, OPTIONS)
    assert not trainer.manager.is_running


def test_stop_pulse_between_ticks_halts_session(trainer):
    trainer.manager.start_teaching(OPTIONS)
    trainer.manager.run_tick()
    trainer.manager.on_stop_input(STOP_REASON)
    trainer.manager.run_tick()
    assert trainer.reporter.status.state == "halted"
    assert trainer.reporter.status.message == STOP_REASON


def test_stop_input_blocks_step(trainer):
    trainer.manager.start_teaching(OPTIONS)
    trainer.manager.run_tick()
    trainer.reporter.report_state("waiting", "next: a move")
    trainer.stop_reason = STOP_REASON
    with pytest.raises(InputError, match=STOP_REASON):
        trainer.manager.allow_step()


def test_stop_input_does_not_interrupt_training(trainer):
    trainer.manager.start_teaching(OPTIONS)
    trainer.reporter.report_state("learning", "training on the sweeps")
    trainer.stop_reason = STOP_REASON
    trainer.manager.run_tick()
    assert trainer.manager.is_running


def test_cancelled_identification_reports_pending_then_none(trainer):
    trainer.manager.start_identification(OPTIONS)
    assert trainer.results == [None]
    trainer.manager.run_tick()
    trainer.manager.stop_session("cancelled")
    trainer.manager.run_tick()
    assert trainer.results == [None, IdentificationResult(None, 0.0)]


def test_rejected_identification_replaces_previous_result(trainer):
    trainer.stop_reason = STOP_REASON
    with pytest.raises(InputError):
        trainer.manager.start_identification(OPTIONS)
    assert trainer.results == [IdentificationResult(None, 0.0)]


def test_second_request_leaves_running_identification_pending(trainer):
    trainer.manager.start_identification(OPTIONS)
    trainer.manager.run_tick()
    with pytest.raises(InputError, match="a session is running"):
        trainer.manager.start_identification(OPTIONS)
    assert trainer.results == [None]
