# A Franka FR3 under franka_ros2, with its hand and a small camera beside it. See docs/reference/rig.md.
#
# Copy this file, and replace every length with your own measurement: the arm avoids only what is written here.
# Then try it with nothing moving:
#   xacro "$(ros2 pkg prefix --share franka_description)/robots/fr3/fr3.urdf.xacro" > fr3.urdf
#   flow-recognition plan fr3.yaml --urdf fr3.urdf -o plan.png

arm:
  # urdf: fr3.urdf  # Without it, the trainer reads robot_description.
  # The controller of franka_fr3_moveit_config.
  action: fr3_arm_controller/follow_joint_trajectory
  base_link: fr3_link0
  joints:  # Narrow the ranges until no cable can be pulled.
    fr3_joint1: {range_deg: [-155, 155], acceleration_deg_s2: 570, home_deg: 0}
    fr3_joint2: {range_deg: [-100, 100], acceleration_deg_s2: 570, home_deg: -20}
    fr3_joint3: {range_deg: [-165, 165], acceleration_deg_s2: 570, home_deg: 0}
    fr3_joint4: {range_deg: [-172, -10], acceleration_deg_s2: 570, home_deg: -110}
    fr3_joint5: {range_deg: [-159, 159], acceleration_deg_s2: 570, home_deg: 0}
    fr3_joint6: {range_deg: [33, 250], acceleration_deg_s2: 570, home_deg: 90}
    fr3_joint7: {range_deg: [-165, 165], acceleration_deg_s2: 570, home_deg: 45}
    # The fingers are not listed. The plan is safe however far they are open.

camera:
  # The optical frame (x right, y down, z ahead), from hand-eye calibration.
  mount: {link: fr3_hand, xyz_m: [0.06, 0, 0.065], rpy_deg: [0, 0, -90]}
  # mount: {link: fr3_hand, frame: camera_color_optical_frame}  # Or from the URDF or TF.
  shapes:  # In the optical frame. Leave room for the plug.
    - {name: camera, box_m: [0.12, 0.03, 0.03], xyz_m: [0, 0, -0.015]}
  distance_m: 0.35
  distance_range_m: [0.28, 0.42]  # For views that cannot be reached at distance_m.

tool:  # All else that the arm carries and the URDF does not show.
  - {name: bracket, link: fr3_hand, box_m: [0.05, 0.05, 0.01], xyz_m: [0.05, 0, 0.03]}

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
