<?xml version="1.0"?>
<!-- The optional recorder_node. Include it after recognition.xml. Its exit does not end the recognition. -->
<launch>
  <arg name="recorder" default="false"
       description="true starts recorder_node, whose services add an event or an object to the model."/>

  <node pkg="flow_recognition" exec="recorder_node" name="recorder_node" namespace="$(var namespace)"
        if="$(var recorder)" output="screen" ros_args="--log-level $(var log_level)">
    <param from="$(var params_file)" allow_substs="true"/>
    <param name="$(var use_sim_time_name)" value="$(var use_sim_time)"/>
    <param name="$(var model_name)" value="$(var model)" type="str"/>
    <remap from="image_raw" to="$(var image_topic)"/>
    <remap from="camera_info" to="$(var camera_info_topic)"/>
  </node>
</launch>
