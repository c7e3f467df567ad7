import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from flow_recognition.common.storage import (
    atomic_output,
    check_writable,
    create_partial_directory,
    lock_file,
    remove_partial_files,
)
from flow_recognition.errors import InputError


@pytest.fixture
def output_file(tmp_path):
    path = tmp_path / "output"
    write_atomically(path, "original")
    return path


def write_atomically(path, text, error=None):
    with atomic_output(path) as partial_file:
        partial_file.write_text(text)
        if error:
            raise error


@pytest.mark.parametrize(
    ("error", "expected_type"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, ""), InputError)]
)
def test_atomic_output_preserves_target_on_error(output_file, error, expected_type):
    with pytest.raises(expected_type):
        write_atomically(output_file, "incomplete", error)
    assert output_file.read_text() == "original"
    assert list(output_file.parent.iterdir()) == [output_file]


def test_atomic_output_creates_file_with_default_mode(output_file):
    reference_file = output_file.with_name("reference")
    reference_file.touch()
    assert output_file.stat().st_mode == reference_file.stat().st_mode


def test_check_writable_creates_no_file(tmp_path):
    check_writable(tmp_path / "new")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [".", "absent/new", "pipe", pytest.param("long" * 99, id="too_long")])
def test_check_writable_rejects_invalid_target(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="cannot be written"):
        check_writable(tmp_path / name)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_atomic_output_preserves_mode(output_file, mode):
    output_file.chmod(mode)
    write_atomically(output_file, "replacement")
    assert stat.S_IMODE(output_file.stat().st_mode) == mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
def test_atomic_output_preserves_owner_and_group(output_file):
    os.chown(output_file, 1234, 5678)
    write_atomically(output_file, "replacement")
    assert (output_file.stat().st_uid, output_file.stat().st_gid) == (1234, 5678)


def test_partial_file_of_private_target_is_private(output_file):
    output_file.chmod(0o600)
    with atomic_output(output_file) as partial_file:
        assert stat.S_IMODE(partial_file.stat().st_mode) == 0o600


def test_atomic_output_removes_partials_only_after_their_writer_dies(tmp_path):
    script = (
        "import pathlib; from flow_recognition.common import storage\n"
        "with storage.atomic_output('a.mp4'), storage.create_partial_directory(pathlib.Path('bag')) as directory:\n"
        "    (directory / 'data').touch(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        check_writable(tmp_path / "a.mp4")
        remove_partial_files([tmp_path / "a.mp4", tmp_path / "bag"])
        assert len(list(tmp_path.iterdir())) == 2
        writer.kill()
        assert writer.wait() == -signal.SIGKILL
    check_writable(tmp_path / "other.mp4")
    assert not list(tmp_path.iterdir())


def test_atomic_output_keeps_partials_of_the_same_process(tmp_path):
    with atomic_output(tmp_path / "a") as partial_file, create_partial_directory(tmp_path / "b") as partial_directory:
        check_writable(tmp_path / "a")
        assert set(tmp_path.iterdir()) == {partial_file, partial_directory}


def test_atomic_output_keeps_hidden_user_files(tmp_path):
    user_file = tmp_path / ".partial-results.csv"
    user_file.touch()
    check_writable(tmp_path / "a")
    assert list(tmp_path.iterdir()) == [user_file]


def test_lock_file_serializes_updates_through_symlink(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")
    link = tmp_path / "link"
    link.symlink_to(counter)

    def increment_counter(path):
        for _ in range(10):
            with lock_file(path), atomic_output(path) as partial_file:
                partial_file.write_text(str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(2) as executor:
        list(executor.map(increment_counter, [counter, link]))
    assert counter.read_text() == "20"


def test_lock_file_is_writable_by_all_users(output_file):
    with lock_file(output_file):
        assert stat.S_IMODE(output_file.with_name(".output.lock").stat().st_mode) == 0o666


def test_lock_file_rejects_missing_directory(tmp_path):
    with pytest.raises(InputError, match="does not exist"), lock_file(tmp_path / "absent" / "output"):
        pass
    assert not list(tmp_path.iterdir())
