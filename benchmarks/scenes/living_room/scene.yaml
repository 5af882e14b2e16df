format: 1
frame: map
room:
- [0, 0]
- [7, 0]
- [7, 6]
- [0, 6]
obstacles:
- polygon:
  - [2.4, 5.6]
  - [4.6, 5.6]
  - [4.6, 6]
  - [2.4, 6]
- polygon:
  - [6.55, 0.3]
  - [7, 0.3]
  - [7, 1.9]
  - [6.55, 1.9]
- circle:
    center: [0.45, 5.5]
    radius: 0.25
types:
  sofa:
    footprint:
      polygon:
      - [-1.1, -0.6]
      - [1.1, -0.6]
      - [1.1, 0.25]
      - [-0.3, 0.25]
      - [-0.3, 0.95]
      - [-1.1, 0.95]
    drive: omni
    max_speed: 0.25
    max_turn_rate: 0.4
    max_accel: 1.0
    max_turn_accel: 3.0
  armchair:
    footprint:
      box: [0.8, 0.8]
    drive: omni
    max_speed: 0.35
    max_turn_rate: 0.8
    max_accel: 1.0
    max_turn_accel: 3.0
  coffee_table:
    footprint:
      box: [0.9, 0.5]
    drive: omni
    max_speed: 0.4
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 2
  pouf:
    footprint: {circle: 0.22}
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 0
objects: {sofa_1: sofa, armchair_1: armchair, armchair_2: armchair, coffee_table_1: coffee_table,
  pouf_1: pouf, pouf_2: pouf}
