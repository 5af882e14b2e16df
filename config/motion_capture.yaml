# Furniture under motion capture, with poses from vrpn_mocap. Check it with:
#   ppd doctor --scene scene.yaml --params-file motion_capture.yaml
/**:
  ros__parameters:
    source:
      kind: pose
      topic: /vrpn_mocap/{object}/pose  # name each rigid body as the scene names the object
      y_up: true                        # Motive's default; false for Vicon and Qualisys
    base:
      topic: "{object}/cmd_vel"
    objects:
      table_1:
        source:
          # The markers are on a corner: forward [m], left [m] and heading [rad] from the base.
          marker_offset: [0.7, 0.35, 0.0]
