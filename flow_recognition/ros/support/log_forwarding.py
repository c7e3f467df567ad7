"""Forwards the records of the package's Python logger to a ROS logger, and thereby to ``/rosout``."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from logging.handlers import MemoryHandler

from rclpy.impl.rcutils_logger import RcutilsLogger

PACKAGE_LOGGER_NAME = "flow_recognition"


class _RosLogHandler(logging.Handler):
    """Logs each record as a ROS warning."""

    def __init__(self, ros_logger: RcutilsLogger) -> None:
        super().__init__()
        self._ros_logger = ros_logger

    def emit(self, record: logging.LogRecord) -> None:
        self._ros_logger.warning(self.format(record))


@contextmanager
def forward_python_warnings() -> Iterator[Callable[[RcutilsLogger], None]]:
    """Capture the warnings of the package's Python logger, and yield the function that sets their ROS logger.

    Warnings are buffered until that function is called, because a node has no logger before it is constructed.
    """
    buffer = MemoryHandler(capacity=1)  # Once it has a target, it passes on each record immediately.
    buffer.setLevel(logging.WARNING)

    def set_ros_logger(ros_logger: RcutilsLogger) -> None:
        buffer.setTarget(_RosLogHandler(ros_logger))
        buffer.flush()

    python_logger = logging.getLogger(PACKAGE_LOGGER_NAME)
    python_logger.addHandler(buffer)
    with closing(buffer):
        try:
            yield set_ros_logger
        finally:
            python_logger.removeHandler(buffer)
