# The travel in TheRobotStudio's URDF, centred on zero as LeRobot calibrates. That URDF's speed,
# 1 rad/s, is a placeholder: this one is from the SO-101, which has the same servos.
version: 1
hardware:
  name: SO-100
  aliases: [so100, so-100, so_100, so100_follower, so-arm100]
  ticks_per_turn: 4096
  position_margin: 0.07
  joints:
    - {name: shoulder_pan, low: -2.0, high: 2.0, velocity: 10}
    - {name: shoulder_lift, low: -1.75, high: 1.75, velocity: 10}
    - {name: elbow_flex, low: -1.5708, high: 1.5708, velocity: 10}
    - {name: wrist_flex, low: -1.85, high: 1.85, velocity: 10}
    - {name: wrist_roll, low: -3.1416, high: 3.1416, velocity: 10}
