"""The settings of teaching with an arm."""

from dataclasses import dataclass

from flow_recognition.settings.declaration import Settings, declare_setting

SESSION_MODES = ("new", "resume", "extend", "replace")


@dataclass(frozen=True)
class TrainerSettings(Settings):
    """The rig, the output paths, the timeout and the stop input of ``trainer_node``."""

    rig: str = declare_setting("", "The rig file.")
    folder: str = declare_setting("objects", "Output directory, with one subdirectory of sweeps per object.")
    model: str = declare_setting("objects.npz", "Object model file to update, created if absent. Empty: only record.")
    patience: float = declare_setting(
        2.0, "Timeout for trajectory progress, input topics and controller responses.", "s", (0.2, 120)
    )
    stop_topic: str = declare_setting(
        "",
        "A std_msgs/Bool topic: true, or silence, blocks a start and cancels the goal. Not safety-rated. Empty: none.",
    )
    stop_timeout: float = declare_setting(0.5, "Silence on stop_topic that counts as a stop.", "s", (0.05, 10))


@dataclass(frozen=True)
class SessionSettings(Settings):
    """The options of the next session of ``trainer_node``. These may be set between sessions."""

    object_name: str = declare_setting("", "Name of the object to teach.")
    mode: str = declare_setting(
        "new",
        "Teach a new object, resume an interrupted session, extend an object with another pose, or replace it.",
        choices=SESSION_MODES,
    )
    trial: bool = declare_setting(False, "Visit one view, check the aim, and skip training.")
    step: bool = declare_setting(False, "Wait for ~/step before each move.")


@dataclass(frozen=True)
class SimRigSettings(Settings):
    """The scene, the rates and the camera of ``sim_rig_node``."""

    rig: str = declare_setting("", "The rig file.")
    mesh: str = declare_setting("", "The object on the table: an OBJ or STL file. Empty: a mug.")
    time_factor: float = declare_setting(1.0, "Maximum real-time factor of the clock during a goal.", "", (1, 1000))
    joint_rate: float = declare_setting(100.0, "Rate of the controllers and of joint_states.", "Hz", (10, 1000))
    frame_rate: float = declare_setting(15.0, "Rate of the camera.", "Hz", (1, 120))
    sparing: bool = declare_setting(False, "Render at a reduced rate, except in the constant-speed part of a sweep.")
    fov: float = declare_setting(45.0, "Vertical field of view.", "degrees", (5, 120))
    width: int = declare_setting(320, "Width of a frame.", "pixels", (32, 4096))
    height: int = declare_setting(240, "Height of a frame.", "pixels", (32, 4096))


@dataclass(frozen=True)
class PendantSettings(Settings):
    """The controls of the arm in ``sim_rig_node``. These may be set at any time."""

    speed_scaling: float = declare_setting(1.0, "The pendant's speed slider; 0 pauses the arm.", "", (0, 1))
    protective_stop: bool = declare_setting(False, "Hold the arm while its controller continues the trajectory.")
    active: bool = declare_setting(True, "An inactive controller aborts its goal and rejects new ones.")
