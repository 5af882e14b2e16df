# Tags under a fixed ceiling camera, with transforms from apriltag_ros. Publish the camera's pose
# in the scene's frame on /tf_static, and give each tag the frame OBJECT_tag in `tag.frames`.
/**:
  ros__parameters:
    source:
      kind: tf
      child_frame: "{object}_tag"
      accuracy: 0.015   # m; calibration error, which no averaging removes
    pose_timeout: 0.3   # s; a detector misses a frame now and then
    objects:
      chair_1:
        source:
          # The tag is on the backrest: forward [m], left [m] and heading [rad] from the base.
          marker_offset: [-0.2, 0.0, 0.0]
