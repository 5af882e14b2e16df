# Cars under motion capture, each with a steering controller of ros2_control, which takes a speed
# and a rate of turn. The scene's type has `drive: car` and its `min_turning_radius`.
/**:
  ros__parameters:
    source:
      kind: pose
      topic: /vrpn_mocap/{object}/pose
      marker_offset: [0.15, 0.0, 0.0]   # m, m, rad from the middle of the rear axle to the marker
    base:
      topic: /{object}/ackermann_steering_controller/reference
      # For drivers that take a steering angle, as on an F1TENTH car:
      # topic: /{object}/drive
      # type: AckermannDriveStamped
      # wheelbase: 0.33                 # m
    command_delay: 0.08                 # s, over Wi-Fi
