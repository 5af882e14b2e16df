format: 1
frame: building
room:
- [100, -62]
- [110, -62]
- [110, -56.5]
- [100, -56.5]
obstacles:
- polygon:
  - [104.4, -62]
  - [104.55, -62]
  - [104.55, -60]
  - [104.4, -60]
- polygon:
  - [104.4, -58.8]
  - [104.55, -58.8]
  - [104.55, -56.5]
  - [104.4, -56.5]
- polygon:
  - [100, -57.2]
  - [103, -57.2]
  - [103, -56.5]
  - [100, -56.5]
types:
  stool:
    footprint: {circle: 0.2}
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 0
  chair:
    footprint:
      box: [0.45, 0.45]
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
  bench:
    footprint:
      box: [1.2, 0.6]
    drive: omni
    max_speed: 0.35
    max_turn_rate: 0.7
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 2
objects: {stool_1: stool, stool_2: stool, stool_3: stool, chair_1: chair, chair_2: chair,
  chair_3: chair, chair_4: chair, chair_5: chair, chair_6: chair, bench_1: bench}
