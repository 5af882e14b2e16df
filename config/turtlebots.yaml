# A fleet in which each robot has a namespace and runs its own AMCL on a shared map. A localiser
# is good to about 10 cm, so give the robots' type `tolerance: {position: 0.25}` in the scene.
# A TurtleBot 4 also needs `max_speed: 0.3` and `max_reverse_speed: 0` there: by default its base
# goes no faster, and refuses to back up more than a little.
/**:
  ros__parameters:
    source:
      kind: amcl                      # AMCL's pose, carried forward with odometry
      topic: /{object}/amcl_pose
      odom_topic: /{object}/odom
      tf_topic: /{object}/tf          # every robot has its own odom and base_link
      tf_static_topic: /{object}/tf_static
      use_covariance: false           # AMCL claims 0.5 m until the robot has driven a while
    base:
      topic: /{object}/cmd_vel
    command_delay: 0.1                # s, over Wi-Fi
    pose_timeout: 0.3                 # s
