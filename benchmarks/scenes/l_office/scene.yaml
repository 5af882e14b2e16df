format: 1
frame: map
room:
- [0, 0]
- [8, 0]
- [8, 3.5]
- [3.8, 3.5]
- [3.8, 7.5]
- [0, 7.5]
obstacles:
- polygon:
  - [0, 0]
  - [0.45, 0]
  - [0.45, 1.6]
  - [0, 1.6]
types:
  desk:
    footprint:
      box: [0.7, 1.3]
    drive: omni
    max_speed: 0.35
    max_turn_rate: 0.7
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 2
  chair:
    footprint: {circle: 0.28}
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
  bin:
    footprint: {circle: 0.16}
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 0
objects: {desk_1: desk, desk_2: desk, desk_3: desk, chair_1: chair, chair_2: chair,
  chair_3: chair, bin_1: bin, bin_2: bin}
