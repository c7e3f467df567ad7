"""Resolution of the `--plot` and `--bag` paths."""

import pytest

from flow_recognition import InputError
from flow_recognition.cli.runners.output_paths import resolve_output_bags, resolve_output_files


def resolve_plots(sources, path):
    return resolve_output_files([str(source) for source in sources], path, "plot", sources)


def test_sources_with_same_stem_get_distinct_outputs(tmp_path):
    files = resolve_plots(["a/clip.mp4", "b/Clip.avi", "clip-2.mp4", "a/clip.mp4"], tmp_path / "new" / "plots")
    assert [file.name.removesuffix(".plot.png") for file in files] == ["clip", "Clip-2", "clip-2-2", "clip-3"]
    assert files[0].parent.is_dir()


@pytest.mark.parametrize(
    ("sources", "name", "expected_cause"),
    [
        (["a.mp4", "b.mp4"], "plot.png", "takes a directory"),
        (["a.mp4"], "plot.doc", "must end in .png"),
        (["a.mp4"], "absent/plot.png", "does not exist"),
    ],
)
def test_invalid_plot_path_is_rejected(tmp_path, sources, name, expected_cause):
    with pytest.raises(InputError, match=expected_cause):
        resolve_plots(sources, tmp_path / name)


def test_plot_inside_image_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="into the input"):
        resolve_plots([tmp_path], tmp_path / "plot.png")


def test_symlink_to_input_is_rejected(tmp_path):
    (tmp_path / "plot.png").symlink_to(tmp_path / "clip.mp4")
    with pytest.raises(InputError, match="would overwrite"):
        resolve_plots([tmp_path / "clip.mp4"], tmp_path / "plot.png")


def test_bag_path_is_new_name_or_inside_existing_directory(tmp_path):
    assert resolve_output_bags(["a.mp4"], tmp_path / "new", []) == [tmp_path / "new"]
    assert resolve_output_bags(["a.mp4"], tmp_path, []) == [tmp_path / "a.results"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("source_count", "name", "expected_cause"),
    [
        (1, "input", "would overwrite the input"),
        (1, "input/results", "into the input"),
        (2, "input/results", "into the input"),
        (1, "old", "exists already"),
        (2, "old", "exists already"),
        (1, "old/metadata.yaml", "exists already"),
        (1, "link", "exists already"),
        (1, "new.bag", "ROS 2 bag"),
        (2, "new.mcap", "takes a directory"),
        (1, "absent/new", "does not exist"),
    ],
)
def test_invalid_bag_path_is_rejected_without_side_effects(tmp_path, source_count, name, expected_cause):
    for bag_name in ("input", "old"):
        (tmp_path / bag_name).mkdir()
        (tmp_path / bag_name / "metadata.yaml").touch()
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    original_paths = set(tmp_path.rglob("*"))
    sources = [str(tmp_path / "input")] * source_count
    with pytest.raises(InputError, match=expected_cause):
        resolve_output_bags(sources, tmp_path / name, sources)
    assert set(tmp_path.rglob("*")) == original_paths
