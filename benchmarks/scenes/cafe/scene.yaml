format: 1
frame: map
room:
- [0, 0]
- [9, 0]
- [9, 7]
- [0, 7]
obstacles:
- polygon:
  - [5.5, 6.2]
  - [9, 6.2]
  - [9, 7]
  - [5.5, 7]
- circle:
    center: [4.4, 3.7]
    radius: 0.2
types:
  table:
    footprint: {circle: 0.4}
    drive: omni
    max_speed: 0.3
    max_turn_rate: 0.6
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 0
  chair:
    footprint:
      box: [0.42, 0.42]
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
  trolley:
    footprint:
      box: [0.7, 0.45]
    drive: diff
    max_speed: 0.45
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
  server:
    footprint: {circle: 0.22}
    drive: diff
    max_speed: 0.5
    max_turn_rate: 1.5
    max_accel: 1.0
    max_turn_accel: 3.0
    max_reverse_speed: 0
objects: {table_1: table, table_2: table, table_3: table, chair_1: chair, chair_2: chair,
  chair_3: chair, chair_4: chair, chair_5: chair, chair_6: chair, chair_7: chair,
  chair_8: chair, chair_9: chair, trolley_1: trolley, trolley_2: trolley, server_1: server,
  server_2: server}
