<?xml version="1.0"?>
<package format="3">
  <name>ppd_ros</name>
  <version>0.1.0</version>
  <description>Motorized furniture and mobile robots that tidy themselves</description>
  <!-- The format requires an address. This one is reserved, and reaches nobody. -->
  <maintainer email="ppd_ros@example.org">The ppd_ros contributors</maintainer>
  <license file="LICENSE">Apache-2.0</license>

  <!-- The Python libraries come from pip, as listed in setup.py: rosdep has no key for warp-lang or
       safetensors, and its Shapely is too old. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <test_depend>launch_pytest</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
