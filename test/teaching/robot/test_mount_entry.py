import pytest
from rigs import write_rig

from flow_recognition import InputError
from flow_recognition.teaching.robot.mount_entry import format_mount_entry, write_mount_entry
from flow_recognition.teaching.robot.rig_file import read_rig
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation

POSE = make_translation([0.01, -0.02, 0.03]) @ make_rotation([0.02, 0, 3.1])
ENTRY = format_mount_entry("flange", POSE)
DEMO_MOUNT = "mount: {link: flange, xyz_m: [0, 0.025, 0.045], rpy_deg: [90, 0, 180]}"
BLOCK_MOUNT = """mount:  # By ruler.
    link: flange
    # To the lens.
    xyz_m: [0, 0.025,
      0.045]
    rpy_deg:
      - 90
      - 0
      - 180
  # The housing."""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mount", [f"{DEMO_MOUNT}  # Ünchecked.", BLOCK_MOUNT, "mount: {link: flange, frame: eye}"])
def test_write_replaces_mount_and_keeps_all_text(tmp_path, mount, newline):
    path = write_rig(tmp_path, DEMO_MOUNT, mount)
    original_text = path.read_text("utf-8").replace("\n", newline)
    path.write_bytes(original_text.encode())
    write_mount_entry(path, ENTRY)
    remaining_text = path.read_bytes().decode().replace(f"  {ENTRY}{newline}", "")
    assert read_rig(path).mount.pose == pytest.approx(POSE, abs=1e-5)
    assert remaining_text.replace("# ", "") == original_text.replace("# ", "")


def test_write_leaves_file_unchanged_if_mount_defines_anchor(tmp_path):
    path = write_rig(
        tmp_path, "mount: {link: flange", "mount: {link: &wrist flange", "link: flange, b", "link: *wrist, b"
    )
    original_content = path.read_bytes()
    with pytest.raises(InputError, match="is unchanged"):
        write_mount_entry(path, ENTRY)
    assert path.read_bytes() == original_content
