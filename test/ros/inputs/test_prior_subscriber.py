"""Which position prior applies to a frame."""

from flow_feed import make_header
from std_msgs.msg import Header
from tracks import build_track
from vision_msgs.msg import Detection2DArray

from flow_recognition import Box
from flow_recognition.messages.detections import make_tracks_message
from flow_recognition.ros.inputs.prior_subscriber import PriorSubscriber
from flow_recognition.ros.support.publisher_sink import make_ros_message
from flow_recognition.settings import TrackerNodeSettings

LEFT_BOX = Box(10.0, 50.0, 20.0, 40.0)
RIGHT_BOX = Box(90.0, 50.0, 20.0, 40.0)


def deliver_prior(ros, subscriber, header, box):
    publisher = ros.node.create_publisher(Detection2DArray, "position_prior", 10)
    message = make_tracks_message(make_ros_message, header, [build_track(box)])
    message.detections[0].id = ""
    ros.wait_until(lambda: publisher.publish(message) or subscriber.get_prior(header) == box)


def test_nearest_prior_applies_within_lifetime(ros):
    subscriber = PriorSubscriber(ros.node, TrackerNodeSettings(prior_lifetime=1.0))
    subscriber.start()
    assert subscriber.get_prior(make_header(0)) is None
    deliver_prior(ros, subscriber, make_header(2), LEFT_BOX)
    deliver_prior(ros, subscriber, make_header(3), RIGHT_BOX)
    boxes = [subscriber.get_prior(make_header(time_s)) for time_s in (0.9, 1.1, 2.4, 2.6, 4.1)]
    assert boxes == [None, LEFT_BOX, LEFT_BOX, RIGHT_BOX, None]


def test_prior_with_zero_stamp_applies_at_any_time(ros):
    subscriber = PriorSubscriber(ros.node, TrackerNodeSettings(prior_lifetime=1.0))
    subscriber.start()
    deliver_prior(ros, subscriber, make_header(3), RIGHT_BOX)
    deliver_prior(ros, subscriber, Header(), LEFT_BOX)
    assert subscriber.get_prior(make_header(100)) == LEFT_BOX
