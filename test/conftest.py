"""Shared fixtures, markers, and the skipping of tests that need ROS or the real recordings."""

import os
import pickle
import signal
from importlib.util import find_spec
from pathlib import Path

import hypothesis
import pytest
from filelock import FileLock

import flow_recognition
from flow_recognition.runtime.thread_limits import limit_library_threads
from flow_recognition.settings import SweepSettings
from flow_recognition.sim.people.demo_clips import write_demo_clips

TEST_DIRECTORY = Path(__file__).resolve().parent
DATA_DIRECTORY = TEST_DIRECTORY.parents[1] / "shared" / "data"
XDIST_WORKER = os.environ.get("PYTEST_XDIST_WORKER")  # gw0, gw1, ...
MAX_ROS_DOMAIN_ID = 101  # Higher domains have ports in the ephemeral range of Linux.

# Deterministic examples, and no timing checks, which would depend on the machine's load.
hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("seeded")


def pytest_configure():
    """Isolate the ROS graph of the tests and their subprocesses from robots, other test runs and other workers."""
    unique_id = os.getppid() + 1 + int(XDIST_WORKER.removeprefix("gw")) if XDIST_WORKER else os.getpid()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = str(1 + unique_id % MAX_ROS_DOMAIN_ID)
    profile_variables = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", *profile_variables):
        os.environ.pop(name, None)
    # A shell starts a background job with SIGINT ignored, and the subprocesses of the tests would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects by these markers.
def pytest_collection_modifyitems(items):
    """Derive markers from a test's directory and fixtures. Other slow tests carry the marker themselves."""
    for item in items:
        if item.path.is_relative_to(TEST_DIRECTORY / "ros") or "ros" in item.fixturenames:
            item.add_marker("ros")
        if "data" in item.fixturenames:
            item.add_marker("data")
        if "cache_across_workers" in item.fixturenames:  # Every shared model and rendered clip depends on it.
            item.add_marker("slow")


def skip_without_ros():
    # A ROS that is present but broken must fail, so this looks for rclpy without importing it.
    if find_spec("rclpy") is None:
        pytest.skip("no ROS: rclpy is not installed", allow_module_level=True)


class RosModule(pytest.Module):
    """A file in test/ros/, which may import ROS at its top."""

    def collect(self):
        skip_without_ros()
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return (
        RosModule.from_parent(parent, path=module_path) if module_path.is_relative_to(TEST_DIRECTORY / "ros") else None
    )


@pytest.fixture(scope="session")
def data():
    """The directory of the real recordings. They may not be redistributed, so it is outside the repository."""
    if not DATA_DIRECTORY.is_dir():
        pytest.skip("no real recordings: ../shared/data is absent")
    return DATA_DIRECTORY


@pytest.fixture(scope="session", autouse=True)
def _limit_worker_threads():
    """Limit the libraries to one thread. No environment variable is set, so subprocesses must set their limits."""
    with limit_library_threads():
        yield


@pytest.fixture(scope="session")
def cache_across_workers(tmp_path_factory):
    """A function that returns `build(directory)`, which only the first xdist worker to request `name` computes."""
    base_directory = tmp_path_factory.getbasetemp()
    cache_directory = (base_directory.parent if XDIST_WORKER else base_directory) / "shared_fixtures"

    def get_or_build(name, build):
        output_directory = cache_directory / name
        output_directory.mkdir(parents=True, exist_ok=True)
        result_file = cache_directory / f"{name}.pickle"
        with FileLock(cache_directory / f"{name}.lock"):
            if not result_file.exists():
                result_file.write_bytes(pickle.dumps(build(output_directory)))
        return pickle.loads(result_file.read_bytes())

    return get_or_build


@pytest.fixture(scope="session")
def demo_clips(cache_across_workers):
    """Rendered training clips, and one test clip. All tests share them, so they are read-only."""
    return cache_across_workers("demo_clips", write_demo_clips)


@pytest.fixture(scope="session")
def demo_model(demo_clips, cache_across_workers):
    """The path of a model trained with `demo_clips` and the default settings."""

    def train_demo_model(output_directory):
        training = flow_recognition.train(flow_recognition.read_labels(demo_clips.labels_file))
        flow_recognition.save_model(training.model, output_directory / "model.npz")
        return output_directory / "model.npz"

    return cache_across_workers("demo_model", train_demo_model)


@pytest.fixture(scope="session")
def object_sweeps(cache_across_workers):
    """A read-only directory of sweeps of four shapes, at a distance of 0.9 m with a field of view of 30 degrees."""
    from flow_recognition.sim.objects.shapes import write_shapes
    from flow_recognition.sim.objects.sweep_renderer import render_sweeps

    def render_object_sweeps(output_directory):
        meshes = write_shapes(output_directory / "meshes", ["mug", "mallet", "bottle", "ring"])
        render_sweeps(meshes, output_directory / "sweeps", SweepSettings(views=16, frames=2))
        return output_directory / "sweeps"

    return cache_across_workers("object_sweeps", render_object_sweeps)


@pytest.fixture(scope="session")
def object_model(object_sweeps, cache_across_workers):
    """The path of a model trained with `object_sweeps` and the default settings."""

    def train_object_model(output_directory):
        model = flow_recognition.train_objects(object_sweeps)
        flow_recognition.save_object_model(model, output_directory / "objects.npz")
        return output_directory / "objects.npz"

    return cache_across_workers("object_model", train_object_model)


@pytest.fixture
def ros(tmp_path):
    """A `RosHarness`, whose processes end with the test."""
    skip_without_ros()
    from ros_harness import RosHarness

    with RosHarness(tmp_path) as harness:
        yield harness
