<?xml version="1.0"?>
<!-- A six-axis arm for the simulation, upright with every joint at zero. It is no real product. -->
<robot name="demo_arm">
  <material name="gray"><color rgba="0.8 0.8 0.82 1"/></material>
  <link name="base_link">
    <collision><origin xyz="0 0 0.03"/><geometry><cylinder radius="0.065" length="0.06"/></geometry></collision>
    <visual><origin xyz="0 0 0.03"/><geometry><cylinder radius="0.065" length="0.06"/></geometry><material name="gray"/></visual>
  </link>
  <link name="shoulder_link">
    <collision><origin xyz="0 0 0.005"/><geometry><cylinder radius="0.06" length="0.13"/></geometry></collision>
    <visual><origin xyz="0 0 0.005"/><geometry><cylinder radius="0.06" length="0.13"/></geometry><material name="gray"/></visual>
  </link>
  <link name="upper_arm_link">
    <collision><origin xyz="0 0 0.225"/><geometry><cylinder radius="0.055" length="0.56"/></geometry></collision>
    <visual><origin xyz="0 0 0.225"/><geometry><cylinder radius="0.055" length="0.56"/></geometry><material name="gray"/></visual>
  </link>
  <link name="forearm_link">
    <collision><origin xyz="0 0 0.21"/><geometry><cylinder radius="0.04" length="0.5"/></geometry></collision>
    <visual><origin xyz="0 0 0.21"/><geometry><cylinder radius="0.04" length="0.5"/></geometry><material name="gray"/></visual>
  </link>
  <link name="wrist_1_link">
    <collision><origin xyz="0 0 0"/><geometry><cylinder radius="0.036" length="0.1"/></geometry></collision>
    <visual><origin xyz="0 0 0"/><geometry><cylinder radius="0.036" length="0.1"/></geometry><material name="gray"/></visual>
  </link>
  <link name="wrist_2_link">
    <collision><origin xyz="0 0 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.036" length="0.09"/></geometry></collision>
    <visual><origin xyz="0 0 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.036" length="0.09"/></geometry><material name="gray"/></visual>
  </link>
  <link name="wrist_3_link">
    <collision><origin xyz="0 0.065 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.032" length="0.03"/></geometry></collision>
    <visual><origin xyz="0 0.065 0" rpy="1.5707963 0 0"/><geometry><cylinder radius="0.032" length="0.03"/></geometry><material name="gray"/></visual>
  </link>
  <link name="flange"/>

  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link"/>
    <child link="shoulder_link"/>
    <origin xyz="0 0 0.12"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28" upper="6.28" velocity="3.14" effort="100"/>
  </joint>
  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0.14 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-6.28" upper="6.28" velocity="3.14" effort="100"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="0 -0.115 0.45"/>
    <axis xyz="0 1 0"/>
    <limit lower="-3.14" upper="3.14" velocity="3.14" effort="100"/>
  </joint>
  <joint name="wrist_1" type="revolute">
    <parent link="forearm_link"/>
    <child link="wrist_1_link"/>
    <origin xyz="0 0.095 0.42"/>
    <axis xyz="0 1 0"/>
    <limit lower="-6.28" upper="6.28" velocity="3.14" effort="100"/>
  </joint>
  <joint name="wrist_2" type="revolute">
    <parent link="wrist_1_link"/>
    <child link="wrist_2_link"/>
    <origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.28" upper="6.28" velocity="3.14" effort="100"/>
  </joint>
  <joint name="wrist_3" type="revolute">
    <parent link="wrist_2_link"/>
    <child link="wrist_3_link"/>
    <origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-6.28" upper="6.28" velocity="3.14" effort="100"/>
  </joint>
  <joint name="flange_joint" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="flange"/>
    <origin xyz="0 0.08 0" rpy="-1.5707963 0 0"/>
  </joint>
</robot>
