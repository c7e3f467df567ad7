<?xml version="1.0"?>
<!-- The flow_node of one camera, and its tracker_node or recognizer_node. Include it after common.xml. -->
<launch>
  <arg name="image_topic" default="image_raw" description="The camera's images. The compressed topic is also accepted."/>
  <arg name="camera_info_topic" description="The camera's calibration, if it has one; by default beside image_topic."
       default="$(eval &quot;re.sub('[^/]+(/compressed)?$', 'camera_info', '$(var image_topic)')&quot; re)"/>
  <arg name="depth_topic" default="depth_image" description="Depth images that are registered to image_topic, if any."/>
  <arg name="prior_topic" default="position_prior" description="Another detector's boxes, if any, for tracker_node."/>
  <arg name="autostart" default="" description="false leaves the lifecycle transitions to a lifecycle manager."/>
  <arg name="flow" default="true"
       description="false if a flow_node already runs in this namespace, here or on another machine."/>
  <arg name="recognize" default="true" description="false runs flow_node alone, for recognizers on another machine."/>

  <let name="recognizer" value="$(if $(equals $(var kind) events) tracker_node recognizer_node)"/>
  <let name="autostart_name" value="$(if $(equals _$(var autostart) _) unset.)autostart"/>

  <!-- The two groups differ only in what follows an exit. on_exit takes no substitution, and would preempt respawn.
       With allow_substs a missing params_file stops the launch. Without it, launch would warn and continue. -->
  <group unless="$(var respawn)">
    <node pkg="flow_recognition" exec="flow_node" name="flow_node" namespace="$(var namespace)"
          if="$(var flow)" output="screen" ros_args="--log-level $(var log_level)"
          on_exit="shutdown">
      <param from="$(var params_file)" allow_substs="true"/>
      <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
      <param name="$(var autostart_name)" value="$(var autostart)"/>
      <remap from="image_raw" to="$(var image_topic)"/>
    </node>
    <node pkg="flow_recognition" exec="$(var recognizer)" name="$(var recognizer)" namespace="$(var namespace)"
          if="$(var recognize)" output="screen" ros_args="--log-level $(var log_level)"
          on_exit="shutdown">
      <param from="$(var params_file)" allow_substs="true"/>
      <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
      <param name="$(var autostart_name)" value="$(var autostart)"/>
      <param name="$(var model_name)" value="$(var model)" type="str"/>
      <remap from="image_raw" to="$(var image_topic)"/>
      <remap from="camera_info" to="$(var camera_info_topic)"/>
      <remap from="depth_image" to="$(var depth_topic)"/>
      <remap from="position_prior" to="$(var prior_topic)"/>
    </node>
  </group>

  <group if="$(var respawn)">
    <node pkg="flow_recognition" exec="flow_node" name="flow_node" namespace="$(var namespace)"
          if="$(var flow)" output="screen" ros_args="--log-level $(var log_level)"
          respawn="true" respawn_delay="2.0" respawn_max_retries="5">
      <param from="$(var params_file)" allow_substs="true"/>
      <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
      <param name="$(var autostart_name)" value="$(var autostart)"/>
      <remap from="image_raw" to="$(var image_topic)"/>
    </node>
    <node pkg="flow_recognition" exec="$(var recognizer)" name="$(var recognizer)" namespace="$(var namespace)"
          if="$(var recognize)" output="screen" ros_args="--log-level $(var log_level)"
          respawn="true" respawn_delay="2.0" respawn_max_retries="5">
      <param from="$(var params_file)" allow_substs="true"/>
      <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
      <param name="$(var autostart_name)" value="$(var autostart)"/>
      <param name="$(var model_name)" value="$(var model)" type="str"/>
      <remap from="image_raw" to="$(var image_topic)"/>
      <remap from="camera_info" to="$(var camera_info_topic)"/>
      <remap from="depth_image" to="$(var depth_topic)"/>
      <remap from="position_prior" to="$(var prior_topic)"/>
    </node>
  </group>
</launch>
