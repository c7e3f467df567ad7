"""``flow-recognition teach`` and ``demo teach``, as a user runs them."""

import signal
import subprocess

import pytest
from command_line import build_command, run_expecting_error, run_expecting_success
from rcl_interfaces.srv import GetParameters
from vision_msgs.msg import Classification
from visualization_msgs.msg import MarkerArray
from work_cell import LATCHED_QOS, VIEW_COUNT, WorkCell

from flow_recognition import load_object_model
from flow_recognition.sim.objects.shapes import write_shapes


@pytest.fixture
def cell(ros, tmp_path):
    return WorkCell(ros, tmp_path)


def start_teach(cell, *arguments):
    node = f"{cell.ros.namespace}/trainer_node"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = cell.ros.enter_context(
        subprocess.Popen(build_command("teach", *arguments, "--node", node), text=True, **pipes)
    )
    cell.ros.callback(process.kill)
    return process


def run_teach(cell, *arguments):
    process = start_teach(cell, *arguments)
    return cell.ros.wait_for_exit(process, 180), "".join(process.communicate())


def test_teach_supports_interrupt_resume_extend_and_replace(cell):
    cell.launch_nodes()
    cell.inject_fault("slow_motion", 4)
    process = start_teach(cell, "mug")
    cell.ros.wait_until(lambda: cell.list_events("fault"))
    process.send_signal(signal.SIGINT)
    assert cell.ros.wait_for_exit(process) == 130
    assert "sweeps kept: 1 of" in process.communicate()[1]
    cell.assert_at_rest()
    assert cell.list_events("end")[-1] == {"event": "end", "transition": "canceled"}
    cell.inject_fault("")

    exit_code, output = run_teach(cell, "MUG")
    assert exit_code == 1
    assert cell.list_events("goal") == []
    assert "has an interrupted session" in output
    assert run_teach(cell, "mug", "--resume")[0] == 0
    initial_clips = cell.list_clips()
    assert "has a finished session" in cell.call_trigger("start").message

    assert run_teach(cell, "mug", "--extend")[0] == 0
    assert len(cell.list_clips()) == 2 * len(initial_clips)
    assert "has a finished session" in cell.call_trigger("start").message  # The mode applied to one session only.

    assert run_teach(cell, "mug", "--replace")[0] == 0
    assert cell.list_clips() == initial_clips
    assert len(cell.list_clips(".replaced-1-mug")) == 2 * len(initial_clips)


def test_step_prompt_allows_one_move_per_line_until_end_of_input(cell):
    cell.launch_nodes()
    process = start_teach(cell, "mug", "--trial", "--step")
    process.stdin.write("\n\n")
    process.stdin.close()
    assert cell.ros.wait_for_exit(process) == 1
    assert "the input has ended" in process.stderr.read()
    assert cell.wait_for_session_end().state == "halted"
    assert len(cell.list_events("goal")) == 2
    cell.start_session()  # The options applied to that session only.
    cell.ros.wait_until(lambda: cell.status.done_count == 2)
    assert len(cell.list_clips()) >= 2


def test_killed_client_leaves_no_option_for_next_request(cell):
    cell.launch_nodes()
    cell.inject_fault("slow_motion", 1)
    process = start_teach(cell, "mug", "--trial")
    cell.ros.wait_until(lambda: cell.list_events("fault"))
    process.kill()
    assert cell.call_trigger("cancel").success
    cell.wait_for_session_end()
    cell.inject_fault("")
    parameters = cell.ros.call_service(GetParameters, "trainer_node/get_parameters", names=["trial"])
    assert not parameters.values[0].bool_value

    assert cell.set_parameters(trial=True, step=True, mode="extend").successful
    start_teach(cell, "mug")
    cell.ros.wait_until(cell.list_clips)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["../mug"], "cannot name an object"), (["mug", "--resume", "--extend"], "only one of")],
)
def test_teach_rejects_bad_arguments_before_connecting(arguments, message):
    assert message in run_expecting_error("teach", *arguments)


def test_trainer_extends_demo_model_and_identifies_object(cell, tmp_path):
    meshes = write_shapes(tmp_path / "meshes", ["bottle", "mallet"])
    output = run_expecting_success(
        "demo", "teach", *meshes, "-o", cell.output_directory, "--views", VIEW_COUNT, "--model", cell.model_path
    )
    assert [line.split(":")[0] for line in output.splitlines()] == load_object_model(cell.model_path).names
    assert "already exists" in run_expecting_error("demo", "teach", *meshes, "-o", cell.output_directory)

    markers = cell.ros.collect_messages(MarkerArray, "viewsphere/markers", LATCHED_QOS)
    posteriors = cell.ros.collect_messages(Classification, "trainer_node/posterior", LATCHED_QOS)
    recognizer = cell.ros.start_node("recognizer_node", model=cell.model_path)
    cell.launch_nodes(model=cell.model_path)
    cell.ros.wait_until(lambda: "Looking for bottle, mallet\n" in recognizer.output, 300)
    cell.run_session()
    cell.ros.wait_until(lambda: "Looking for bottle, mallet, mug\n" in recognizer.output)
    cell.ros.wait_until(lambda: "planned" not in count_marker_points(markers[-1]))
    assert count_marker_points(markers[-1])["done"] == len({clip.name.split("_")[1] for clip in cell.list_clips()})
    assert sum(count_marker_points(markers[-1]).values()) == VIEW_COUNT

    results = cell.ros.collect_messages(Classification, "trainer_node/result", LATCHED_QOS)
    assert "it is 'mug'" in cell.run_session("identify").message
    cell.ros.wait_until(
        lambda: len(posteriors) == cell.status.done_count and "entropy" in count_marker_points(markers[-1])
    )
    assert max(posteriors[-1].results, key=lambda result: result.score).class_id == "mug"
    cell.ros.wait_until(lambda: len(results) == 2)
    assert results[0].results == []
    assert results[1].results[0].class_id == "mug"


def count_marker_points(message):
    return {marker.ns: len(marker.points) for marker in message.markers if marker.points}
