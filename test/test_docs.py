"""The generated reference is current and complete, and the manual's links resolve."""

import re
from dataclasses import fields
from functools import partial
from pathlib import Path

import pytest

from flow_recognition.ros import entry
from flow_recognition.settings import LifecycleSettings, Settings
from tools.reference_pages import REFERENCE_DIRECTORY, REGION_PATTERN, ReferenceRenderer, find_node_settings

ROOT = Path(__file__).resolve().parents[1]
PAGE_FILES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benchmarks/*.md")])
REFERENCE_FILES = sorted(REFERENCE_DIRECTORY.glob("*.md"))


def read_prose(page_file):
    """Return a page without its fenced code blocks."""
    return re.sub(r"```.*?```", "", page_file.read_text(encoding="utf-8"), flags=re.DOTALL)


def list_anchors(page_file):
    """Return the anchors that GitHub derives from a page's headings."""
    headings = re.findall(r"^#+ (.+)$", read_prose(page_file), flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def find_broken_links(page_file):
    """Return the relative links of a page whose file or anchor does not exist."""
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page_file)):
        relative_path, _, anchor = link.partition("#")
        target_file = page_file.parent / relative_path if relative_path else page_file
        if not target_file.exists() or (anchor and anchor not in list_anchors(target_file)):
            broken_links.append(link)
    return broken_links


def read_reference():
    return "\n".join(page_file.read_text(encoding="utf-8") for page_file in REFERENCE_FILES)


@pytest.fixture(scope="module")
def renderer():
    return ReferenceRenderer()


@pytest.mark.parametrize("page_file", PAGE_FILES, ids=lambda page_file: str(page_file.relative_to(ROOT)))
def test_page_links_resolve(page_file):
    assert find_broken_links(page_file) == []


def test_link_check_reports_missing_file_and_anchor(tmp_path):
    page_file = tmp_path / "page.md"
    page_file.write_text("# The `rig` file\n[a](#the-rig-file) [b](page.md#rig) [c](absent.md) [d](page.md)\n")
    assert find_broken_links(page_file) == ["page.md#rig", "absent.md"]


def test_readme_links_every_manual_page():
    readme = read_prose(ROOT / "README.md")
    page_paths = [page_file.relative_to(ROOT) for page_file in ROOT.glob("docs/**/*.md")]
    assert [page_path for page_path in page_paths if f"({page_path})" not in readme] == []


@pytest.mark.parametrize("page_file", REFERENCE_FILES, ids=lambda page_file: page_file.name)
def test_generated_regions_are_current(renderer, page_file):
    page = page_file.read_text(encoding="utf-8")
    assert page == renderer.update_page(page), "run `make docs`"


def test_reference_has_region_for_every_command_and_node(renderer):
    expected_names = {"python", "shared options"}
    expected_names |= {f"command {command_name}" for command_name in renderer.commands}
    expected_names |= {f"node {name}" for name, value in vars(entry).items() if isinstance(value, partial)}
    assert {match["name"] for match in REGION_PATTERN.finditer(read_reference())} == expected_names


@pytest.mark.parametrize("node_name", ["flow_node", "tracker_node", "recognizer_node"])
def test_node_settings_include_those_of_base_classes(node_name):
    assert LifecycleSettings in find_node_settings(node_name)


# Other test modules define subclasses too.
SETTINGS_CLASSES = [
    subclass for subclass in Settings.__subclasses__() if subclass.__module__.startswith("flow_recognition.settings")
]


@pytest.mark.parametrize("settings_class", SETTINGS_CLASSES)
def test_reference_describes_every_setting(settings_class):
    reference = read_reference()
    for setting_field in fields(settings_class):
        assert setting_field.metadata["spec"].description in reference
