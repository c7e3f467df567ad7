<?xml version="1.0"?>
<!--
  Recognizes objects in a camera's images. The files in parts/ declare the arguments.

    ros2 launch flow_recognition objects.launch.xml model:=objects.npz image_topic:=/camera/image_raw rviz:=true
-->
<launch>
  <group>
    <let name="kind" value="objects"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/common.xml"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/recognition.xml"/>
    <include file="$(find-pkg-share flow_recognition)/launch/parts/recorder.xml"/>
  </group>
</launch>
