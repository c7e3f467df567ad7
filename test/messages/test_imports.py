"""Message modules keep libraries that a node does not use out of its start-up."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module_name", "unused_module_names"),
    [
        ("diagnostics", {"numba", "scipy"}),  # Every node imports it, including camera_node.
        ("publishing.event_publisher", {"flow_recognition.objects"}),
    ],
)
def test_message_module_imports_no_unused_module(module_name, unused_module_names):
    script = f"import sys, flow_recognition.messages.{module_name}; print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    imported_names = set(process.stdout.split())
    assert not imported_names & unused_module_names
