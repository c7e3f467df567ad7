<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment holds 512 KB, so larger images arrive late or not at all.
  This profile keeps the default transports and enlarges the segment to 32 MB.

  The nodes of flow_recognition load it unless you have a profile of your own. The segment belongs to the
  publisher, so give it to your camera driver too: export FASTDDS_DEFAULT_PROFILES_FILE=<this file>
  On Jazzy the variable is FASTRTPS_DEFAULT_PROFILES_FILE.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="flow_recognition" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
