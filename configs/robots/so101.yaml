# From TheRobotStudio's URDF, with zero in the middle of each range, as LeRobot calibrates.
# LeRobot gives wrist_roll a whole turn. Printed end stops vary, hence the wide margin.
version: 1
hardware:
  name: SO-101
  aliases: [so101, so-101, so_101, so101_follower, so_follower]
  ticks_per_turn: 4096
  position_margin: 0.07
  joints:
    - {name: shoulder_pan, low: -1.9199, high: 1.9199, velocity: 10}
    - {name: shoulder_lift, low: -1.7453, high: 1.7453, velocity: 10}
    - {name: elbow_flex, low: -1.69, high: 1.69, velocity: 10}
    - {name: wrist_flex, low: -1.6581, high: 1.6581, velocity: 10}
    - {name: wrist_roll, low: -3.1416, high: 3.1416, velocity: 10}
