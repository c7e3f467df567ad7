cmake_minimum_required(VERSION 3.19)
project(flow_recognition_interfaces)

set(CMAKE_PROJECT_INCLUDE "${CMAKE_CURRENT_SOURCE_DIR}/ros_wheels.cmake")

add_subdirectory(control_msgs)
add_subdirectory(tf2_msgs)
add_subdirectory(vision_msgs)
