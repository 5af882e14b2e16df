# Chairs that tuck under a table top and between its legs. Parts that share no height pass each
# other: a seat slides under the top, and the back stops at its edge.
format: 1
frame: map
room: [[0, 0], [5.6, 0], [5.6, 4.8], [0, 4.8]]
obstacles:
  - polygon: [[0, 1.6], [0.6, 1.6], [0.6, 4.2], [3.2, 4.2], [3.2, 4.8], [0, 4.8]]  # the counter
types:
  table:
    footprint:
      parts:
        - {box: [1.4, 0.8], height: [0.68, 0.75]}  # the top
        - {box: [0.06, 0.06], offset: [0.65, 0.35], height: [0, 0.68]}
        - {box: [0.06, 0.06], offset: [0.65, -0.35], height: [0, 0.68]}
        - {box: [0.06, 0.06], offset: [-0.65, 0.35], height: [0, 0.68]}
        - {box: [0.06, 0.06], offset: [-0.65, -0.35], height: [0, 0.68]}
    drive: omni
    symmetry: 2
    max_speed: 0.3
    max_turn_rate: 0.5
    max_accel: 1.0
    max_turn_accel: 3.0
  chair:
    footprint:
      parts:
        - {box: [0.42, 0.42], height: [0, 0.46]}  # the seat, and the base under it
        - {box: [0.06, 0.42], offset: [-0.18, 0], height: [0.46, 0.9]}  # the back
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
objects:
  table: table
  chair_1: chair
  chair_2: chair
  chair_3: chair
  chair_4: chair
