"""The batch runner that the commands and the API share."""

import logging
from contextlib import closing

import pytest
from videos import encode_video

from flow_recognition.errors import InputError
from flow_recognition.runtime.batch import collect_results, run_batch
from flow_recognition.runtime.executor import BatchExecutor
from flow_recognition.settings import SourceSettings, WorkSettings

EXECUTOR = BatchExecutor(settings=WorkSettings(jobs=2))


@pytest.fixture
def clip_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return encode_video("clip.mp4")


def fail_on_first_source(source, index):
    yield index
    if index == 0:
        raise InputError(f"{source.name}: is damaged")


def test_streaming_yields_result_before_source_ends(clip_name):
    steps = []

    def process_source(_source, index):
        yield index
        steps.append("resumed")

    with closing(run_batch("", process_source, [clip_name] * 2, SourceSettings(), EXECUTOR, streaming=True)) as batch:
        results = next(batch)
        assert next(results) == 0
        assert steps == []


@pytest.mark.parametrize("streaming", [False, True])
def test_failed_source_yields_partial_results_and_does_not_affect_others(clip_name, streaming):
    batch = run_batch("", fail_on_first_source, [clip_name] * 2, SourceSettings(), EXECUTOR, streaming=streaming)
    with closing(batch):
        failed_results = next(batch)
        assert next(failed_results) == 0
        with pytest.raises(InputError, match=r"^clip\.mp4: is damaged$"):
            next(failed_results)
        assert list(next(batch)) == [1]


def test_collect_results_yields_error_of_failed_source(clip_name):
    batch = run_batch("", fail_on_first_source, [clip_name] * 2, SourceSettings(), EXECUTOR)
    error, results = collect_results(batch, list)
    assert isinstance(error, InputError)
    assert results == [1]


@pytest.mark.parametrize("streaming", [False, True])
def test_unsupported_url_error_has_no_password(streaming):
    sources = ["unsupported://admin:s3cret@camera/live"]
    batch = run_batch("", fail_on_first_source, sources, SourceSettings(), EXECUTOR, streaming=streaming)
    (error,) = collect_results(batch, list)
    assert str(error).startswith("unsupported://camera/live: is a URL")


@pytest.mark.slow
def test_worker_warning_is_logged_in_calling_process(clip_name, monkeypatch, caplog):
    monkeypatch.setattr("flow_recognition.runtime.executor.MIN_FRAMES_FOR_WORKERS", 0)

    def process_source(source, index):
        source.log_warning(f"100% of source {index}")
        if index == 0:
            raise InputError("is damaged")
        return []

    list(collect_results(run_batch("", process_source, [clip_name] * 2, SourceSettings(), EXECUTOR), list))
    assert caplog.record_tuples == [
        ("flow_recognition.frames.source", logging.WARNING, f"clip.mp4: 100% of source {index}") for index in range(2)
    ]
