format: 1
frame: map
room:
- [0, 0]
- [11, 0]
- [11, 8.1]
- [0, 8.1]
obstacles:
- polygon:
  - [2.2, 1.6]
  - [8.2, 1.6]
  - [8.2, 2.2]
  - [2.2, 2.2]
- polygon:
  - [2.2, 3.75]
  - [8.2, 3.75]
  - [8.2, 4.35]
  - [2.2, 4.35]
- polygon:
  - [2.2, 5.9]
  - [8.2, 5.9]
  - [8.2, 6.5]
  - [2.2, 6.5]
types:
  cart:
    footprint:
      box: [0.8, 0.5]
    drive: diff
    max_speed: 0.6
    max_turn_rate: 1.2
    max_accel: 1.0
    max_turn_accel: 3.0
  tote:
    footprint:
      box: [0.6, 0.4]
    drive: omni
    max_speed: 0.6
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
    symmetry: 2
objects: {cart_1: cart, cart_2: cart, cart_3: cart, cart_4: cart, cart_5: cart, cart_6: cart,
  tote_1: tote, tote_2: tote, tote_3: tote, tote_4: tote}
