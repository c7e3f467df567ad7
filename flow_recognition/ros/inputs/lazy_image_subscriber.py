"""An image subscription that exists only while its frames are needed."""

from collections.abc import Callable

from rclpy.node import Node
from std_msgs.msg import Header

from flow_recognition.frames.frame import Frame
from flow_recognition.messages.timestamps import StampRepair
from flow_recognition.ros.inputs.image_subscriber import DISCOVERY_PERIOD_S, IMAGE_TOPIC, ImageSubscriber
from flow_recognition.ros.support.async_tools import create_steady_timer


class LazyImageSubscriber:
    """Subscribes to ``image_raw`` on demand, because images cost far more bandwidth than flow.

    Args:
        node: The node that owns the subscription.
        on_frame: Called with each frame and its header.
        queue_depth: The maximum number of images that wait to be processed.

    Attributes:
        subscriber: The current subscriber, or None while no frames are needed.
    """

    def __init__(self, node: Node, on_frame: Callable[[Frame, Header], None], queue_depth: int) -> None:
        self.subscriber: ImageSubscriber | None = None
        self._node = node
        self._on_frame = on_frame
        self._queue_depth = queue_depth

    def subscribe_while(self, needs_frames: Callable[[], bool]) -> None:
        """Poll ``needs_frames``, and keep a subscription while it returns true."""
        self._set_enabled(needs_frames())
        create_steady_timer(self._node, DISCOVERY_PERIOD_S, lambda: self._set_enabled(needs_frames()))

    def _set_enabled(self, is_enabled: bool) -> None:
        if is_enabled and not self.subscriber:
            self.subscriber = ImageSubscriber(self._node, self._on_frame, IMAGE_TOPIC, self._queue_depth, StampRepair())
        elif self.subscriber and not is_enabled:
            self.subscriber.close()
            self.subscriber = None
