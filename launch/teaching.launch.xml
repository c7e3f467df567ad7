<?xml version="1.0"?>
<!--
  Teaches objects with an arm and its wrist camera, while a fixed camera on image_topic recognizes them.
  Nothing moves until trainer_node is told to start. The files in parts/ declare the other arguments.

    ros2 launch flow_recognition teaching.launch.xml rig:=rig.yaml wrist_image_topic:=/wrist/color/image_raw
    ros2 launch flow_recognition teaching.launch.xml sim:=true rviz:=true
-->
<launch>
  <group>
    <arg name="sim" default="false" description="true simulates the arm and its camera, in the namespace sim."/>
    <arg name="rig" default="$(if $(var sim) $(find-pkg-share flow_recognition)/rigs/demo.yaml)"
         description="The rig file: the arm, its camera, the table and the object's position. A real arm has no default."/>
    <arg name="object_name" default="" description="The object that ~/start teaches. `teach NAME` sets it too."/>
    <arg name="wrist_image_topic" default="wrist/image_raw" description="The images of the camera on the arm."/>
    <arg name="wrist_camera_info_topic" description="That camera's calibration; by default beside wrist_image_topic."
         default="$(eval &quot;re.sub('[^/]+(/compressed)?$', 'camera_info', '$(var wrist_image_topic)')&quot; re)"/>
    <arg name="stop_topic" default=""
         description="A std_msgs/Bool topic: true, or silence, stops the arm. Not a safety-rated stop."/>
    <arg name="mesh" default="" description="The object on the simulated table."/>
    <arg name="recognize" default="$(not $(var sim))" description="Whether to recognize objects in a fixed camera's images."/>
    <arg name="namespace" default="" description="The arm's namespace, in which the nodes run."/>
    <arg name="rviz_frame" default="base_link" description="RViz's fixed frame: the root link of the arm's URDF."/>

    <!-- RViz selects the image transport by the topic name in its configuration, before any remapping. -->
    <let name="wrist_base_topic" value="$(eval &quot;'$(var wrist_image_topic)'.removesuffix('/compressed')&quot;)"/>
    <let name="rviz_suffix" value="$(if $(equals $(var wrist_image_topic) $(var wrist_base_topic)/compressed) _compressed)"/>
    <arg name="rviz_config" default="$(find-pkg-share flow_recognition)/config/teaching$(var rviz_suffix).rviz"
         description="The RViz configuration file."/>

    <!-- A simulated session must not reach a real controller or TF tree, on another machine or on this one. -->
    <include file="$(find-pkg-share flow_recognition)/launch/parts/localhost.xml" if="$(var sim)"/>
    <let name="namespace" value="$(eval &quot;'$(var namespace)'.rstrip('/')&quot;)/sim" if="$(var sim)"/>
    <let name="arm_tf_topic" value="$(if $(var sim) tf /tf)"/>

    <let name="kind" value="teaching"/>
    <let name="rig_name" value="$(if $(equals _$(var rig) _) unset.)rig"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/common.xml"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/recognition.xml" if="$(var recognize)"/>

    <!-- The nodes that move an arm never respawn: an operator must check the cell after a failure. -->
    <node pkg="flow_recognition" exec="trainer_node" name="trainer_node" namespace="$(var namespace)" output="screen"
          ros_args="--log-level $(var log_level)" on_exit="shutdown">
      <param from="$(var params_file)" allow_substs="true"/>
      <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
      <param name="$(var model_name)" value="$(var model)" type="str"/>
      <param name="$(var rig_name)" value="$(var rig)" type="str"/>
      <param name="$(if $(equals _$(var object_name) _) unset.)object_name" value="$(var object_name)" type="str"/>
      <param name="$(if $(equals _$(var stop_topic) _) unset.)stop_topic" value="$(var stop_topic)" type="str"/>
      <remap from="wrist/image_raw" to="$(var wrist_image_topic)"/>
      <remap from="wrist/camera_info" to="$(var wrist_camera_info_topic)"/>
      <remap from="/tf" to="$(var arm_tf_topic)"/>
      <remap from="/tf_static" to="$(var arm_tf_topic)_static"/>
    </node>

    <node pkg="flow_recognition" exec="sim_rig_node" name="sim_rig_node" namespace="$(var namespace)" output="screen"
          if="$(var sim)" ros_args="--log-level $(var log_level)" on_exit="shutdown">
      <param from="$(var params_file)" allow_substs="true"/>
      <param name="$(var rig_name)" value="$(var rig)" type="str"/>
      <param name="$(if $(equals _$(var mesh) _) unset.)mesh" value="$(var mesh)" type="str"/>
      <remap from="wrist/image_raw" to="$(var wrist_image_topic)"/>
      <remap from="wrist/camera_info" to="$(var wrist_camera_info_topic)"/>
      <remap from="/tf" to="$(var arm_tf_topic)"/>
      <remap from="/tf_static" to="$(var arm_tf_topic)_static"/>
    </node>
  </group>
</launch>
