import tracemalloc

import cv2
import mcap.writer
import numpy as np
import pytest
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from flow_recognition.errors import InputError
from flow_recognition.frames.calibration import CameraCalibration
from flow_recognition.frames.sources import open_source
from flow_recognition.settings import SourceSettings

STORAGE_KINDS = ["bag", "sqlite3 directory", "sqlite3 file", "mcap directory", "mcap file"]
MILLISECOND_NS = 10**6


def create_header(store, is_ros1, stamp_ns, frame_id, sequence_number=0):
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    ros1_fields = [sequence_number] if is_ros1 else []
    return store.types["std_msgs/msg/Header"](*ros1_fields, stamp, frame_id)


def write_bag(directory, kind, stamps=(5000, 5040, 5120), topics=("/raw", "/compressed"), compression=None):
    """Write a bag whose messages arrive 100 ms apart. Return its path and its storage file. `stamps` are in ms."""
    is_ros1 = kind == "bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    path = directory / ("run.bag" if is_ros1 else "run")
    if is_ros1:
        writer = rosbag1.Writer(path)
        serialize = store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[kind.split()[0].upper()]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        serialize = store.serialize_cdr
    if compression and is_ros1:
        writer.set_compression(writer.CompressionFormat[compression])
    elif compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic in topics:
            type_name = "sensor_msgs/msg/" + ("Image" if topic == "/raw" else "CompressedImage")
            connection = writer.add_connection(topic, type_name, typestore=store)
            for index, stamp in enumerate(stamps):
                header = create_header(store, is_ros1, stamp * MILLISECOND_NS, "camera", index)
                image = np.full((16, 24), 10 * index, np.uint8)
                if topic == "/raw":
                    message = store.types[type_name](header, 16, 24, "mono8", 0, 24, image.ravel())
                else:
                    message = store.types[type_name](header, "png", cv2.imencode(".png", image)[1].ravel())
                writer.write(connection, (index + 1) * 100 * MILLISECOND_NS, serialize(message, type_name))
    file = path if is_ros1 else next(path.glob("run*"))
    return (file if kind.endswith("file") else path), file


@pytest.mark.parametrize("kind", STORAGE_KINDS)
@pytest.mark.parametrize("topic", ["/raw", "compressed"])
def test_bag_times_frames_by_header_stamps(tmp_path, kind, topic):
    source = open_source(write_bag(tmp_path, kind)[0], SourceSettings(topic=topic))
    assert source.length == 3
    assert [(frame.time, frame.image.mean()) for frame in source] == [(0, 0), (0.04, 10), (0.12, 20)]


@pytest.mark.parametrize(("kind", "compression"), [("bag", "BZ2"), ("bag", "LZ4"), ("mcap file", "STORAGE")])
def test_bag_reads_compressed_storage(tmp_path, kind, compression):
    source = open_source(write_bag(tmp_path, kind, topics=["/raw"], compression=compression)[0])
    assert [(frame.image.mean(), frame.bag_metadata) for frame in source][2] == (20, (5120e6, "camera", 300e6))


@pytest.mark.parametrize("kind", ["sqlite3 directory", "mcap directory"])
@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
def test_bag_concatenates_split_files(tmp_path, kind, compression):
    bag_directory = tmp_path / "split"
    names = []
    bag_directory.mkdir()
    for index, (topic, stamps) in enumerate([("/raw", (5000, 5040)), ("/other", (5050,)), ("/raw", (5080, 5120))]):
        part, file = write_bag(tmp_path / str(index), kind, stamps, [topic], compression)
        names.append(file.rename(bag_directory / file.name.replace("run", f"run_{index}")).name)
    metadata = yaml.safe_load((part / "metadata.yaml").read_text())
    bag = metadata["rosbag2_bagfile_information"]
    bag.update(relative_file_paths=names, files=[bag["files"][0] | {"path": name} for name in names], message_count=4)
    bag["topics_with_message_count"][0]["message_count"] = 4
    # In some bags that rosbag2 writes, the QoS in the metadata differs from that in the storage files.
    bag["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"] = "- history: 3\n  depth: 0"
    (bag_directory / "metadata.yaml").write_text(yaml.safe_dump(metadata))

    assert [frame.time for frame in open_source(bag_directory)] == [0, 0.04, 0.08, 0.12]
    last_file = bag_directory / names[2]
    last_file.write_bytes(last_file.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        list(open_source(bag_directory))
    last_file.unlink()
    with pytest.raises(InputError, match="missing"):
        open_source(bag_directory)


@pytest.mark.parametrize("is_ros1", [False, True])
def test_bag_reads_calibration_of_selected_camera(tmp_path, is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    types = store.types
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    header = create_header(store, is_ros1, 10**9, "")
    image = types["sensor_msgs/msg/CompressedImage"](header, "png", np.zeros(1, np.uint8))
    messages = {f"/{camera}/image_raw/compressed": image for camera in ("left", "right", "plain")}
    for camera, focal_length_px in {"left": 100.0, "right": 200.0}.items():
        matrices = np.ones(5), np.full(9, focal_length_px), np.zeros(9), np.zeros(12)
        region = types["sensor_msgs/msg/RegionOfInterest"](1, 2, 3, 4, False)
        info = types["sensor_msgs/msg/CameraInfo"](header, 16, 24, "plumb_bob", *matrices, 2, 2, region)
        messages[f"/{camera}/camera_info"] = info
    path = tmp_path / ("run.bag" if is_ros1 else "run")
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9) as writer:
        for topic, message in messages.items():
            connection = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connection, 1, serialize(message, message.__msgtype__))

    right = open_source(path, SourceSettings(topic="right/image_raw/compressed"))
    plain = open_source(path, SourceSettings(topic="plain/image_raw/compressed"))
    expected = CameraCalibration(24, 16, "plumb_bob", (1,) * 5, (200,) * 9, binning=(2, 2), roi=(1, 2, 4, 3))
    assert right.read_calibration() == expected
    assert plain.read_calibration() is None


@pytest.mark.parametrize(("stamps", "times"), [((0, 0, 0), [0, 0.1, 0.2]), ((90, 10, 50), [0, 0.1, 0.14])])
def test_bag_uses_receive_times_for_unset_and_looping_stamps(tmp_path, stamps, times):
    assert [frame.time for frame in open_source(write_bag(tmp_path, "bag", stamps, ["/raw"])[0])] == times


@pytest.mark.parametrize("topic", ["", "/other"])
def test_bag_topic_error_lists_image_topics(tmp_path, topic):
    with pytest.raises(InputError, match="one of /compressed, /raw"):
        open_source(write_bag(tmp_path, "bag")[0], SourceSettings(topic=topic))


def test_bag_without_images_is_rejected(tmp_path):
    with pytest.raises(InputError, match="holds no Image"):
        open_source(write_bag(tmp_path, "sqlite3 directory", stamps=())[0])


@pytest.mark.parametrize("kind", STORAGE_KINDS)
def test_truncated_bag_is_rejected(tmp_path, capfd, kind):
    path, file = write_bag(tmp_path, kind, topics=["/raw"])
    contents = file.read_bytes()
    for length in (5, len(contents) // 2, len(contents) - 3):
        file.write_bytes(contents[:length])
        with pytest.raises(InputError, match=r"run.*truncated"):
            list(open_source(path))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("topic", "count"), [("/dvs/image_raw", 4), ("/dvs1/image_raw", 3)])
def test_ros1_mcap_gives_same_frames_as_ros1_bag(data, topic, count):
    settings = SourceSettings(topic=topic)
    bag_frames = list(open_source(data / "awkward/bags/tiny.bag", settings))
    mcap_frames = list(open_source(data / "awkward/bags/tiny.mcap", settings))
    assert len(bag_frames) == count
    for bag_frame, mcap_frame in zip(bag_frames, mcap_frames, strict=True):
        assert bag_frame.time == mcap_frame.time
        np.testing.assert_array_equal(bag_frame.image, mcap_frame.image)


def test_bag_decodes_recorded_compressed_image(data):
    assert [frame.size for frame in open_source(data / "awkward/bags/aruco_marker.bag")] == [(1280, 720)]


def test_unindexed_mcap_is_read_in_bounded_memory(tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    path = tmp_path / "fastwrite.mcap"
    type_name = "sensor_msgs/msg/Image"
    pixels = np.zeros(320 * 240, np.uint8)
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, use_chunking=False)
        writer.start()
        channel = writer.register_channel("/raw", "cdr", writer.register_schema(type_name, "ros2msg", b""))
        for second in range(1, 201):
            header = create_header(store, False, second * 10**9, "camera")
            message = store.types[type_name](header, 240, 320, "mono8", 0, 320, pixels)
            data = store.serialize_cdr(message, type_name)
            writer.add_message(channel, second, bytes(data), second)
        writer.finish()
    next(iter(open_source(path)))
    tracemalloc.start()
    times = [frame.time for frame in open_source(path)]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert times == list(range(200))
    assert peak_bytes < path.stat().st_size / 4


@pytest.mark.parametrize("kind", STORAGE_KINDS)
@pytest.mark.parametrize("name", ["run #2", "what?", "100%41", "caf\udce9"], ids=range(4))
def test_bag_opens_under_any_legal_path(tmp_path, kind, name):
    (tmp_path / "plain").mkdir()
    path, _ = write_bag(tmp_path / "plain", kind, topics=["/raw"])
    directory = (tmp_path / "plain").rename(tmp_path / name)
    assert len(list(open_source(directory / path.relative_to(tmp_path / "plain")))) == 3
