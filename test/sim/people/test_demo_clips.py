from flow_recognition.events.annotations.labels import read_labels
from flow_recognition.frames.sources import open_source
from flow_recognition.sim.people.demo_clips import write_demo_clips


def test_write_demo_clips_writes_annotated_training_clips_and_a_test_clip(tmp_path):
    clips = write_demo_clips(tmp_path / "demo", labels=["wave", "walking"], person_count=2, size=(160, 90), rate=5)
    examples = read_labels(clips.labels_file)
    assert [(example.label, example.cyclic) for example in examples] == [("wave", False)] * 2 + [("walking", True)] * 2
    for example in examples:
        first_frame = next(iter(open_source(example.file)))
        assert first_frame.size == (160, 90)
    assert [event.label for event in clips.actions] == ["wave", "walking"] * 2
    last_frame = list(open_source(clips.test_clip))[-1]
    assert last_frame.time > clips.actions[-1].end
