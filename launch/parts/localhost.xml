<?xml version="1.0"?>
<!-- The nodes that follow, to the end of the group, do not discover other machines, nor are discovered by them. -->
<launch>
  <set_env name="ROS_AUTOMATIC_DISCOVERY_RANGE" value="LOCALHOST"/>
  <unset_env name="ROS_STATIC_PEERS"/>
  <unset_env name="ROS_DISCOVERY_SERVER"/>
</launch>
