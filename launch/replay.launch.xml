<?xml version="1.0"?>
<!--
  Plays a bag through the nodes, never faster than they process it, so that no frame is dropped.
  The results carry the bag's stamps and frame_id. The launch ends with the bag, unless it loops.
  The bag's /tf is not played, because it would corrupt the TF tree of a live robot.
  The files in parts/ declare the other arguments.

    ros2 launch flow_recognition replay.launch.xml bag:=my_bag model:=events.npz rviz:=true
-->
<launch>
  <group>
    <arg name="bag" description="A ROS 2 or ROS 1 bag. A video or an image directory is also accepted."/>
    <arg name="kind" default="events" description="What the model recognizes.">
      <choice value="events"/>
      <choice value="objects"/>
    </arg>
    <arg name="image_topic" default="" description="The topic to play, if the bag has several image topics."/>
    <arg name="speed" default="" description="The maximum playback speed factor; 1 is real time."/>
    <arg name="loop" default="" description="true repeats the playback, and with it a bag's stamps."/>
    <arg name="params_file" default="$(find-pkg-share flow_recognition)/config/replay.yaml"
         description="The nodes' parameters. A launch argument that is given overrides it."/>

    <include file="$(find-pkg-share flow_recognition)/launch/parts/common.xml"/>

    <!-- The images have a separate topic, so that they do not mix with those of a live camera. -->
    <let name="bag_topic" value="$(var image_topic)"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/recognition.xml">
      <arg name="image_topic" value="replay/image_raw"/>
    </include>

    <node pkg="flow_recognition" exec="camera_node" name="camera_node" namespace="$(var namespace)" output="screen"
          ros_args="--log-level $(var log_level)" on_exit="shutdown">
      <param from="$(var params_file)" allow_substs="true"/>
      <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
      <param name="source" value="$(var bag)" type="str"/>
      <param name="follow" value="$(var kind)/posterior"/>
      <param name="$(if $(equals _$(var bag_topic) _) unset.)topic" value="$(var bag_topic)" type="str"/>
      <param name="$(if $(equals _$(var speed) _) unset.)speed" value="$(var speed)"/>
      <param name="$(if $(equals _$(var loop) _) unset.)loop" value="$(var loop)"/>
      <remap from="image_raw" to="$(var image_topic)"/>
      <remap from="depth_image" to="$(var depth_topic)"/>
      <remap from="camera_info" to="$(var camera_info_topic)"/>
    </node>
  </group>
</launch>
