# A Panda on a table, with its hand and a small camera beside it. See docs/reference/rig.md.
# The names are those of moveit_resources_panda_moveit_config. For the franka_ros2 driver, use fr3.yaml.
#
# Copy this file, and replace every length with your own measurement: the arm avoids only what is written here.
# Then try it with nothing moving:
#   xacro "$(ros2 pkg prefix --share moveit_resources_panda_description)/urdf/panda.urdf.xacro" > panda.urdf
#   flow-recognition plan panda.yaml --urdf panda.urdf -o plan.png

arm:
  # urdf: panda.urdf  # Without it, the trainer reads robot_description.
  action: panda_arm_controller/follow_joint_trajectory
  base_link: panda_link0
  joints:  # Narrow the ranges until no cable can be pulled.
    panda_joint1: {range_deg: [-165, 165], acceleration_deg_s2: 850, home_deg: 0}
    panda_joint2: {range_deg: [-100, 100], acceleration_deg_s2: 420, home_deg: -20}
    panda_joint3: {range_deg: [-165, 165], acceleration_deg_s2: 570, home_deg: 0}
    panda_joint4: {range_deg: [-175, -5], acceleration_deg_s2: 710, home_deg: -110}
    panda_joint5: {range_deg: [-165, 165], acceleration_deg_s2: 850, home_deg: 0}
    panda_joint6: {range_deg: [0, 214], acceleration_deg_s2: 1140, home_deg: 90}
    panda_joint7: {range_deg: [-165, 165], acceleration_deg_s2: 1140, home_deg: 45}
    # The fingers are not listed. The plan is safe however far they are open.

camera:
  # The optical frame (x right, y down, z ahead), from hand-eye calibration.
  mount: {link: panda_hand, xyz_m: [0.06, 0, 0.065], rpy_deg: [0, 0, -90]}
  # mount: {link: panda_hand, frame: camera_color_optical_frame}  # Or from the URDF or TF.
  shapes:  # In the optical frame. Leave room for the plug.
    - {name: camera, box_m: [0.12, 0.03, 0.03], xyz_m: [0, 0, -0.015]}
  distance_m: 0.35
  distance_range_m: [0.28, 0.42]  # For views that cannot be reached at distance_m.

tool:  # All else that the arm carries and the URDF does not show.
  - {name: bracket, link: panda_hand, box_m: [0.05, 0.05, 0.01], xyz_m: [0.05, 0, 0.03]}

table: {height_m: 0, x_m: [-0.2, 0.7], y_m: [-0.5, 0.5]}

obstacles: []  # Walls, posts, screens, such as:
# - {name: wall, box_m: [0.1, 3, 3], xyz_m: [-0.8, 0, 0.5]}

object: {centre_m: [0.33, 0, 0.075], size_m: [0.15, 0.15, 0.15]}

clearance_m: 0.02

# An effort-controlled Franka may stop 0.7 degrees short of its target. clearance_m must cover these errors too.
tolerances: {start_deg: 1.2, path_deg: 3, goal_deg: 1.2}

# A turntable under the object, on a controller of its own. Raise object.centre_m by its height.
# turntable:
#   action: turntable_controller/follow_joint_trajectory
#   joint: turntable_joint
#   diameter_m: 0.25
#   range_deg: [-200, 200]
#   velocity_deg_s: 180
#   acceleration_deg_s2: 360
#   home_deg: 0
