# A UR5 on a table, with a small camera on a bracket. See docs/reference/rig.md.
#
# Copy this file, and replace every length with your own measurement: the arm avoids only what is written here.
# Then try it with nothing moving:
#   xacro "$(ros2 pkg prefix --share ur_description)/urdf/ur.urdf.xacro" name:=ur ur_type:=ur5 > ur5.urdf
#   flow-recognition plan ur5.yaml --urdf ur5.urdf -o plan.png

arm:
  # urdf: ur5.urdf  # Without it, the trainer reads robot_description.
  # Name the trajectory controller that `ros2 control list_controllers` shows as active. On Jazzy, that is
  # scaled_joint_trajectory_controller, the one that obeys the speed slider. Kilted deprecates it and Lyrical drops it.
  action: joint_trajectory_controller/follow_joint_trajectory
  # action: scaled_joint_trajectory_controller/follow_joint_trajectory
  base_link: base_link  # Not "base", the pendant's frame, which faces the other way.
  joints:  # Narrow the ranges until no cable can be pulled.
    shoulder_pan_joint: {range_deg: [-180, 180], acceleration_deg_s2: 400, home_deg: 0}
    shoulder_lift_joint: {range_deg: [-190, 10], acceleration_deg_s2: 400, home_deg: -100}
    elbow_joint: {range_deg: [-165, 165], acceleration_deg_s2: 400, home_deg: 80}
    wrist_1_joint: {range_deg: [-290, 110], acceleration_deg_s2: 600, home_deg: -70}
    wrist_2_joint: {range_deg: [-200, 200], acceleration_deg_s2: 600, home_deg: -90}
    wrist_3_joint: {range_deg: [-200, 200], acceleration_deg_s2: 600, home_deg: 0}

camera:
  # The optical frame (x right, y down, z ahead), from hand-eye calibration.
  mount: {link: tool0, xyz_m: [0, 0.06, 0.04], rpy_deg: [0, 0, 0]}
  # mount: {link: tool0, frame: camera_color_optical_frame}  # Or from the URDF or TF.
  shapes:  # In the optical frame. Leave room for the plug.
    - {name: camera, box_m: [0.12, 0.03, 0.03], xyz_m: [0, 0, -0.015]}
  distance_m: 0.35
  distance_range_m: [0.28, 0.42]  # For views that cannot be reached at distance_m.

tool:  # All else that the arm carries and the URDF does not show.
  - {name: bracket, link: tool0, box_m: [0.05, 0.1, 0.01], xyz_m: [0, 0.025, 0.005]}

table: {height_m: 0, x_m: [-0.2, 0.7], y_m: [-0.5, 0.5]}

obstacles: []  # Walls, posts, screens, such as:
# - {name: wall, box_m: [0.1, 3, 3], xyz_m: [-0.8, 0, 0.5]}

object: {centre_m: [0.4, 0, 0.075], size_m: [0.15, 0.15, 0.15]}

clearance_m: 0.02

# A turntable under the object, on a controller of its own. Raise object.centre_m by its height.
# turntable:
#   action: turntable_controller/follow_joint_trajectory
#   joint: turntable_joint
#   diameter_m: 0.25
#   range_deg: [-200, 200]
#   velocity_deg_s: 180
#   acceleration_deg_s2: 360
#   home_deg: 0
