<?xml version="1.0"?>
<!--
  The arguments that every launch file has, and RViz. The includer sets `kind`: events, objects or teaching.

  An argument that sets a parameter is empty by default, and then params_file decides. A <param> cannot be conditional,
  so an empty argument goes to a name under `unset.`, which no node reads. The underscores are there because `equals`
  never matches a bare ''.
-->
<launch>
  <let name="pushed_namespace" value="$(var ros_namespace '')"/>

  <arg name="model" default="" description="The model file. For events it is builtin, unless params_file names one."/>
  <arg name="namespace" default="" description="The namespace of the nodes and their topics."/>
  <arg name="params_file" default="$(find-pkg-share flow_recognition)/config/$(var kind).yaml"
       description="The nodes' parameters. A launch argument that is given overrides it."/>
  <arg name="use_sim_time" default="" description="true takes the time from /clock."/>
  <arg name="log_level" default="info" description="debug, info, warn, error or fatal; or LOGGER:=LEVEL."/>
  <arg name="respawn" default="false"
       description="true restarts a flow, tracker or recognizer node that exits, at most 5 times. false ends the launch."/>
  <arg name="rviz" default="false" description="true opens RViz."/>
  <arg name="rviz_config" default="$(find-pkg-share flow_recognition)/config/$(var kind).rviz"
       description="The RViz configuration file."/>
  <arg name="rviz_frame" description="RViz's fixed frame; by default the one that the nodes draw in."
       default="$(eval &quot;posixpath.join('$(var pushed_namespace)', '$(var namespace)', 'flow_view')&quot; posixpath)"/>

  <let name="model_name" value="$(if $(equals _$(var model) _) unset.)model"/>
  <let name="use_sim_time_name" value="$(if $(equals _$(var use_sim_time) _) unset.)use_sim_time"/>

  <node pkg="rviz2" exec="rviz2" namespace="$(var namespace)" if="$(var rviz)"
        args="-d $(var rviz_config) -f $(var rviz_frame)" ros_args="--log-level $(var log_level)">
    <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
    <!-- image_transport remaps the base topic from Kilted on, and only the transport's topic on Jazzy. -->
    <remap from="wrist/image_raw" to="$(var wrist_base_topic wrist/image_raw)"/>
    <remap from="wrist/image_raw/compressed" to="$(var wrist_base_topic wrist/image_raw)/compressed"/>
    <remap from="/tf" to="$(var arm_tf_topic /tf)"/>
    <remap from="/tf_static" to="$(var arm_tf_topic /tf)_static"/>
  </node>
</launch>
