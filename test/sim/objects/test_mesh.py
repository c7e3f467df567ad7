import pytest

from flow_recognition.sim.objects.mesh import read_mesh


def test_read_mesh_loads_latin_1_file_with_uniform_colours_as_untextured(tmp_path):
    (tmp_path / "toy.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl green\nKd 0 1 0\n")
    vertices = "v 0 0 0\nv .1 0 0\nv 0 .2 0\nv 0 0 .3\nvt 0 0\nvt 1 0\nvt 0 1\n"
    faces = "usemtl red\nf 1/1 2/2 3/3\nusemtl green\nf 1/1 2/2 4/3\n"
    (tmp_path / "toy.obj").write_text(f"# Créé à la main\nmtllib toy.mtl\n{vertices}{faces}", "latin-1")
    mesh = read_mesh(tmp_path / "toy.obj")
    assert mesh.bounding_box.size == pytest.approx((0.1, 0.2, 0.3))
    assert ["mottled" in warning for warning in mesh.warnings] == [True]
