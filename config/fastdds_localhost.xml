<?xml version="1.0" encoding="UTF-8"?>
<!--
  fastdds.xml for ROS confined to one computer: use it where ROS_LOCALHOST_ONLY=1 (Humble, Jazzy)
  or ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST (Jazzy and later) is set, and only there. Those
  settings add a UDP transport of their own; listing another here could let traffic out.
-->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>33554432</segment_size>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_clouds" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_shared_memory</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
