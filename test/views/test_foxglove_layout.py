"""The Foxglove layout, against the topics and message types that the nodes and `--bag` write."""

import json
import re
from pathlib import Path

import pytest
from rosbags.interfaces import Nodetype

from flow_recognition.messages.publishing.bag_sink import get_type_store
from flow_recognition.messages.publishing.event_publisher import EventPublisher
from flow_recognition.messages.publishing.object_publisher import ObjectPublisher
from flow_recognition.messages.rviz.layout import VIEW_FRAME_ID

LAYOUT = json.loads((Path(__file__).parents[2] / "config/foxglove.json").read_text())
PANELS = LAYOUT["configById"]
TAB_LAYOUTS = {tab["title"]: tab["layout"] for tab in PANELS[LAYOUT["layout"]]["tabs"]}


def list_panel_ids(layout):
    if isinstance(layout, str):
        return [layout]
    return list_panel_ids(layout["first"]) + list_panel_ids(layout["second"])


def list_message_paths(panel):
    """Return the panel's topics and message paths, such as ``/events.detections[0]``."""
    return re.findall(r'"(/(?:[^"\\]|\\.)*)"', json.dumps(panel))


def get_field_type(type_name, field_name):
    """Return the type of a message's field, or of its elements. A primitive type is not a string."""
    node_type, details = dict(get_type_store().fielddefs[type_name][1])[field_name]
    if node_type in (Nodetype.ARRAY, Nodetype.SEQUENCE):
        (_, details), _ = details
    return details


def test_every_panel_is_in_exactly_one_tab():
    panel_ids = [LAYOUT["layout"]]
    for tab_layout in TAB_LAYOUTS.values():
        panel_ids += list_panel_ids(tab_layout)
    assert sorted(panel_ids) == sorted(PANELS)


@pytest.mark.parametrize(("title", "publisher_class"), [("Events", EventPublisher), ("Objects", ObjectPublisher)])
def test_message_paths_name_published_topics_and_fields(title, publisher_class):
    types_by_topic = {f"/{topic.name}": topic.type for topic in publisher_class.TOPICS}
    for panel_id in list_panel_ids(TAB_LAYOUTS[title]):
        message_paths = list_message_paths(PANELS[panel_id])
        assert message_paths
        for message_path in message_paths:
            topic_name, *field_names = re.sub(r"\[.*?\]|\{.*?\}", "", message_path).split(".")
            assert topic_name in types_by_topic
            type_name = types_by_topic[topic_name]
            for field_name in field_names:
                type_name = get_field_type(type_name, field_name)


def test_3d_panels_follow_view_frame():
    assert {panel["followTf"] for panel_id, panel in PANELS.items() if panel_id.startswith("3D!")} == {VIEW_FRAME_ID}
