<?xml version="1.0"?>
<!--
  Renders clips, trains on their events, and plays a clip of another person through the nodes until Ctrl-C.
  It needs no data or camera. replay.launch.xml declares the other arguments.

    ros2 launch flow_recognition demo.launch.xml
-->
<launch>
  <group>
    <arg name="folder" default="out/demo/rendered" description="The output directory for the clips and the model."/>
    <arg name="namespace" default="demo" description="The namespace of the nodes and their topics."/>
    <arg name="rviz" default="true" description="false does not start RViz."/>
    <arg name="model" default="$(var folder)/model.npz" description="The model file."/>
    <arg name="loop" default="true" description="false plays the clip once."/>

    <!-- Each <let> is evaluated for its effect. No form of <log> works in all releases: newer ones need `level`, which
         Jazzy and Kilted reject. -->
    <let name="notice"
         value="$(eval &quot;print('Rendering clips and training. The first time, this takes a minute or two.', flush=True)&quot;)"/>
    <let name="preparation_output"
         value="$(command '$(exec-in-pkg flow-recognition flow_recognition) demo prepare &quot;$(var folder)&quot;' ignore)"/>

    <include file="$(find-pkg-share flow_recognition)/launch/parts/localhost.xml"/>
    <include file="$(find-pkg-share flow_recognition)/launch/replay.launch.xml">
      <arg name="bag" value="$(var folder)/test.mp4"/>
    </include>
  </group>
</launch>
