"""The settings dataclasses, from which command-line options, node parameters and the reference page are generated.

A field's name is its flag and its parameter name, so it is public. The geometry of the work cell is in the rig file.
"""

from flow_recognition.settings.calibration import BoardSettings, HandEyeSettings
from flow_recognition.settings.declaration import Settings, SettingSpec, declare_setting, get_setting_spec
from flow_recognition.settings.events import TrackerSettings, TrainingSettings
from flow_recognition.settings.flow import FlowSettings
from flow_recognition.settings.nodes import (
    InputTimeoutSettings,
    LifecycleSettings,
    OverlaySettings,
    QueueSettings,
    RecognizerNodeSettings,
    TrackerNodeSettings,
)
from flow_recognition.settings.objects import ObjectTrainingSettings, OpticsSettings, SweepSettings
from flow_recognition.settings.parallelism import WorkSettings
from flow_recognition.settings.recording import RecorderNodeSettings, RecordingSettings
from flow_recognition.settings.sources import CameraSettings, SourceSettings
from flow_recognition.settings.teaching import (
    SESSION_MODES,
    PendantSettings,
    SessionSettings,
    SimRigSettings,
    TrainerSettings,
)

__all__ = [
    "SESSION_MODES",
    "BoardSettings",
    "CameraSettings",
    "FlowSettings",
    "HandEyeSettings",
    "InputTimeoutSettings",
    "LifecycleSettings",
    "ObjectTrainingSettings",
    "OpticsSettings",
    "OverlaySettings",
    "PendantSettings",
    "QueueSettings",
    "RecognizerNodeSettings",
    "RecorderNodeSettings",
    "RecordingSettings",
    "SessionSettings",
    "SettingSpec",
    "Settings",
    "SimRigSettings",
    "SourceSettings",
    "SweepSettings",
    "TrackerNodeSettings",
    "TrackerSettings",
    "TrainerSettings",
    "TrainingSettings",
    "WorkSettings",
    "declare_setting",
    "get_setting_spec",
]
