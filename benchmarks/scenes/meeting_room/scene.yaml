format: 1
frame: map
room:
- [0, 0]
- [7.6, 0]
- [7.6, 5.4]
- [0, 5.4]
obstacles:
- polygon:
  - [2.0, 2.1]
  - [5.6, 2.1]
  - [5.6, 3.3]
  - [2.0, 3.3]
- polygon:
  - [7.2, 1.7]
  - [7.6, 1.7]
  - [7.6, 3.7]
  - [7.2, 3.7]
types:
  seat:
    footprint:
      box: [0.52, 0.55]
    drive: omni
    max_speed: 0.45
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
objects: {seat_1: seat, seat_2: seat, seat_3: seat, seat_4: seat, seat_5: seat, seat_6: seat,
  seat_7: seat, seat_8: seat, seat_9: seat, seat_10: seat}
