<?xml version="1.0"?>
<!--
  Recognizes events in a camera's images. The files in parts/ declare the arguments.

    ros2 launch flow_recognition events.launch.xml image_topic:=/camera/image_raw rviz:=true

  It looks for walking, running and waving, or for the events of model:=events.npz.
-->
<launch>
  <group>
    <let name="kind" value="events"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/common.xml"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/recognition.xml"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/recorder.xml"/>
  </group>
</launch>
