"""The `plan` command."""

import json
import re
import subprocess
import sys

import pytest
from command_line import invoke_command, invoke_expecting_error, run_command
from PIL import Image
from rigs import write_rig

from flow_recognition import open_source
from flow_recognition.common.provenance import is_replaceable

pytestmark = pytest.mark.slow

DEFAULT_SPEEDS_AND_16_VIEWS = ("speed: 0.5\nmax_tool_speed_m_s: 5", "views: 16")
OBJECT_CENTRE = "[0.5, 0, 0.075]"


def run_plan_json(directory, object_centre):
    rig_path = write_rig(directory, *DEFAULT_SPEEDS_AND_16_VIEWS, OBJECT_CENTRE, str(object_centre))
    return json.loads(invoke_command("plan", rig_path, "--json"))


def test_plan_prints_report_and_writes_plot(tmp_path):
    wall_with_markup_name = 'obstacles: [{name: "$\\\\x$ [b]\\e[2J", box_m: [0.02, 1, 1], xyz_m: [0.7, 0, 0.5]}]'
    rig_path = write_rig(tmp_path, *DEFAULT_SPEEDS_AND_16_VIEWS, "obstacles: []", wall_with_markup_name)
    report = invoke_command("plan", rig_path, "-o", tmp_path / "plan.png")
    assert "of the 9 above the table" in report
    assert "at 10% of the limits" in report
    assert re.search(r"Peak speed of the camera and tool: 0\.[12]\d\d m/s \(limit 0\.25 m/s\)", report)
    assert "7  under the table" in report
    assert r"$\x$ [b]\x1b[2J" in report
    assert Image.open(tmp_path / "plan.png").size == (1320, 660)


@pytest.mark.parametrize(("file_name", "message"), [("notes.txt", "must end in .mp4"), ("clip.mp4", "--overwrite")])
def test_animation_replaces_no_other_file(tmp_path, file_name, message):
    path = tmp_path / file_name
    path.write_text("data")
    assert message in invoke_expecting_error("plan", write_rig(tmp_path), "--animation", path)
    assert path.read_text() == "data"


def test_plan_writes_replaceable_animation(tmp_path):
    path = tmp_path / "session.mp4"
    rig_path = write_rig(tmp_path, "speed: 0.5", "speed: 1\nviews: 2")
    json.loads(invoke_command("plan", rig_path, "--animation", path, "--json"))
    frames = list(open_source(path))
    assert frames[-1].time > 1
    assert (frames[0].image != frames[-1].image).mean() > 0.01
    assert is_replaceable(path, "animation")


def test_suggested_placement_reaches_predicted_view_count(tmp_path):
    initial_report = run_plan_json(tmp_path, [0.95, 0, 0.075])
    suggestion = initial_report["suggestion"]
    report = run_plan_json(tmp_path, suggestion["centre_m"])
    assert len(initial_report["planned"]) < len(report["planned"]) == suggestion["views"]
    assert report["sweeps"] == 4 * suggestion["views"]
    assert len(report["planned"]) + sum(map(len, report["left_out"].values())) == report["views"] == 16
    assert 0.1 < report["peak_tool_speed_m_s"] <= 0.25


def test_unreachable_object_exits_with_error_and_suggestion(tmp_path):
    distant_object = (OBJECT_CENTRE, "[2.5, 0, 0.075]", "[-0.1, 1.1]", "[-0.1, 3]")
    result = run_command("plan", write_rig(tmp_path, *DEFAULT_SPEEDS_AND_16_VIEWS, *distant_object))
    assert result.returncode == 1
    assert "With object.centre_m at" in result.stdout
    assert "the arm reaches no view" in result.stderr


def test_urdf_option_supplies_missing_urdf_key(tmp_path):
    rig_path = write_rig(tmp_path, "  urdf: demo_arm.urdf\n", "", "home_deg: -10", "home_deg: 70")
    assert "--urdf" in invoke_expecting_error("plan", rig_path)
    message = invoke_expecting_error("plan", rig_path, "--urdf", tmp_path / "demo_arm.urdf")
    assert "the home pose (arm.joints) has" in message


def test_missing_pinocchio_reports_install_command(tmp_path):
    script = "import sys; sys.modules['pinocchio'] = None; from flow_recognition.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "plan", write_rig(tmp_path)], capture_output=True, text=True)
    assert result.returncode == 1
    assert "pip install '.[arm]'" in result.stderr
