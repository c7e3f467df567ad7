# The simulated arm of `flow-recognition demo teach`. For a real arm, start from ur5.yaml, fr3.yaml or panda.yaml.

arm:
  urdf: demo_arm.urdf
  action: arm_controller/follow_joint_trajectory
  base_link: base_link
  joints:
    shoulder_pan: {range_deg: [-180, 180], acceleration_deg_s2: 600, home_deg: 0}
    shoulder_lift: {range_deg: [-100, 100], acceleration_deg_s2: 600, home_deg: -10}
    elbow: {range_deg: [-20, 160], acceleration_deg_s2: 600, home_deg: 80}
    wrist_1: {range_deg: [-200, 200], acceleration_deg_s2: 900, home_deg: 20}
    wrist_2: {range_deg: [-200, 200], acceleration_deg_s2: 900, home_deg: 90}
    wrist_3: {range_deg: [-200, 200], acceleration_deg_s2: 900, home_deg: 0}

camera:
  # It looks sideways, with the wrist above it, which reaches the most views close to the table.
  mount: {link: flange, xyz_m: [0, 0.025, 0.045], rpy_deg: [90, 0, 180]}
  shapes:
    - {name: camera, box_m: [0.04, 0.03, 0.03], xyz_m: [0, 0, -0.015]}
  distance_m: 0.45
  distance_range_m: [0.4, 0.5]

tool:
  - {name: bracket, link: flange, box_m: [0.04, 0.04, 0.03], xyz_m: [0, 0, 0.015]}

table: {height_m: 0, x_m: [-0.1, 1.1], y_m: [-0.6, 0.6]}
obstacles: []
object: {centre_m: [0.5, 0, 0.075], size_m: [0.15, 0.15, 0.15]}
clearance_m: 0.015

# For a simulation only. On a real arm, omit both keys to get the reduced speeds of 0.1 and 0.25 m/s.
speed: 0.5
max_tool_speed_m_s: 5
