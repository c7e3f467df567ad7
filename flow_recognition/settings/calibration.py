"""The settings of hand-eye calibration."""

from dataclasses import dataclass

from flow_recognition.settings.declaration import Settings, declare_setting

ARUCO_DICTIONARIES = ("4x4", "5x5", "6x6", "7x7")


@dataclass(frozen=True)
class BoardSettings(Settings):
    """The ChArUco board of hand-eye calibration. The default board fits on A4 and on Letter paper."""

    columns: int = declare_setting(7, "Number of squares in a row of the board.", "", (4, 30))
    rows: int = declare_setting(5, "Number of squares in a column of the board.", "", (4, 30))
    square_size: float = declare_setting(35.0, "Side length of a square.", "mm", (5, 200))
    dictionary: str = declare_setting(
        "4x4", "ArUco dictionary of the markers, of any size.", choices=ARUCO_DICTIONARIES
    )


@dataclass(frozen=True)
class HandEyeSettings(Settings):
    """The inputs and the required accuracy of hand-eye calibration."""

    image_topic: str = declare_setting(
        "", "Image topic, with camera_info beside it. Empty: wrist/image_raw, or the only image topic of a bag."
    )
    joint_topic: str = declare_setting("joint_states", "Topic of the arm's joint states.")
    description_topic: str = declare_setting("robot_description", "Topic of the URDF, if no file is given.")
    position_tolerance: float = declare_setting(2.0, "Maximum uncertainty of the mount's position.", "mm", (0.1, 20))
    rotation_tolerance: float = declare_setting(
        0.3, "Maximum uncertainty of the mount's rotation.", "degrees", (0.01, 3)
    )
