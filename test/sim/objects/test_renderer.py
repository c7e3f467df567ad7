import numpy as np
import pytest
from PIL import Image

from flow_recognition.sim.objects.mesh import Mesh, read_mesh
from flow_recognition.sim.objects.renderer import Renderer
from flow_recognition.sim.objects.shapes import make_shape, write_shapes
from flow_recognition.teaching.viewpoints.poses import make_rotation, make_translation


def render_mesh(mesh, pose, shaded=True):
    with Renderer([mesh], 30, (320, 240), shaded) as renderer:
        renderer.set_poses([pose])
        return renderer.render_image()


@pytest.mark.parametrize("seed", range(4))
def test_renderer_projection_matches_intrinsics(seed):
    rng = np.random.default_rng(seed)
    mesh = make_shape("mallet")
    pose = make_translation([*rng.uniform(-0.04, 0.04, 2), 1.2]) @ make_rotation(rng.normal(size=3))
    fov = rng.uniform(30, 60)
    size = (240, 400) if seed % 2 else (320, 240)
    with Renderer([mesh], fov, size) as renderer:
        renderer.set_poses([pose])
        mask_pixels = np.argwhere(renderer.render_segmentation() == 0)[:, ::-1]
        intrinsics = renderer.intrinsics
    points = mesh.vertices @ pose[:3, :3].T + pose[:3, 3]
    expected = points[:, :2] / points[:, 2:] * [intrinsics.fx, intrinsics.fy] + [intrinsics.cx, intrinsics.cy]
    assert mask_pixels.min(axis=0) == pytest.approx(expected.min(axis=0) + 0.5, abs=1.5)
    assert mask_pixels.max(axis=0) == pytest.approx(expected.max(axis=0) - 0.5, abs=1.5)


@pytest.mark.parametrize("yaw", [0, np.pi])
def test_renderer_draws_both_sides_of_black_open_surface(yaw):
    vertices = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]) * 0.2 - [0.1, 0.1, 0]
    quad = Mesh(vertices, np.array([[0, 1, 2], [0, 2, 3]]), np.zeros((2, 3, 2)), np.zeros((4, 4), np.uint8))
    image = render_mesh(quad, make_translation([0, 0, 1]) @ make_rotation([0, yaw, 0]))
    assert image[120, 160] >= 9
    assert image[0, 0] == 0


def test_shape_renders_identically_after_obj_round_trip(tmp_path):
    (path,) = write_shapes(tmp_path, ["box"])
    loaded_mesh = read_mesh(path)
    pose = make_translation([0, 0, 0.9]) @ make_rotation([1, 0.5, 0])
    assert loaded_mesh.warnings == ()
    expected_image = render_mesh(make_shape("box"), pose, shaded=False).astype(float)
    assert render_mesh(loaded_mesh, pose, shaded=False) == pytest.approx(expected_image, abs=2)


def render_center_color(mesh, x_offset_m=0.0):
    """Return the BGR pixel that shows the point (`x_offset_m`, 0, 0) of `mesh`."""
    with Renderer([mesh], 30, (64, 48)) as renderer:
        renderer.set_poses([make_translation([-x_offset_m, 0, 1])])
        return renderer.render_color_image()[24, 32].astype(int)


def test_red_texture_file_renders_red(tmp_path):
    (path,) = write_shapes(tmp_path, ["mug"])
    red, green, blue = np.mean(Image.open(path.with_suffix(".png")), axis=(0, 1))
    assert red > max(green, blue) + 60
    blue, green, red = render_center_color(read_mesh(path))
    assert red > max(green, blue) + 20


@pytest.mark.parametrize("has_vertex_colors", [False, True])
def test_untextured_mesh_renders_hue_of_material_or_vertices(tmp_path, has_vertex_colors):
    (tmp_path / "toy.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\n")
    lines = [] if has_vertex_colors else ["mtllib toy.mtl"]
    for x_m, material, rgb in ((0.0, "red", "1 0 0"), (0.3, "blue", "0 0 1")):
        vertex_color = rgb if has_vertex_colors else ""
        lines += [f"v {x_m + dx} {dy} 0 {vertex_color}" for dx, dy in ((-0.1, -0.1), (0.1, -0.1), (0, 0.1))]
        lines += [] if has_vertex_colors else [f"usemtl {material}"]
        lines.append("f 1 2 3" if material == "red" else "f 4 5 6")
    (tmp_path / "toy.obj").write_text("\n".join(lines))
    mesh = read_mesh(tmp_path / "toy.obj")
    blue, green, red = render_center_color(mesh)
    assert red > max(green, blue) + 10
    blue, green, red = render_center_color(mesh, 0.3)
    assert blue > max(green, red) + 10
