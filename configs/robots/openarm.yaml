# From the two-arm URDF. These are the end stops; LeRobot clamps its commands well inside them.
# An arm that is not named left or right gets the wider limit of the two.
version: 1
hardware:
  name: OpenArm
  aliases: [openarm, open-arm, openarm_follower, bi_openarm_follower]
  position_margin: 0.03
  joints:
    - {name: openarm_left_joint1, low: -3.4907, high: 1.3963, velocity: 16.755, effort: 40}
    - {name: openarm_left_joint2, low: -3.3161, high: 0.1745, velocity: 16.755, effort: 40}
    - {name: openarm_left_joint3, low: -1.5708, high: 1.5708, velocity: 5.445, effort: 27}
    - {name: openarm_left_joint4, low: 0.0, high: 2.4435, velocity: 5.445, effort: 27}
    - {name: openarm_left_joint5, low: -1.5708, high: 1.5708, velocity: 20.944, effort: 7}
    - {name: openarm_left_joint6, low: -0.7854, high: 0.7854, velocity: 20.944, effort: 7}
    - {name: openarm_left_joint7, low: -1.5708, high: 1.5708, velocity: 20.944, effort: 7}
    - {name: openarm_right_joint1, low: -1.3963, high: 3.4907, velocity: 16.755, effort: 40}
    - {name: openarm_right_joint2, low: -0.1745, high: 3.3161, velocity: 16.755, effort: 40}
    - {name: openarm_right_joint3, low: -1.5708, high: 1.5708, velocity: 5.445, effort: 27}
    - {name: openarm_right_joint4, low: 0.0, high: 2.4435, velocity: 5.445, effort: 27}
    - {name: openarm_right_joint5, low: -1.5708, high: 1.5708, velocity: 20.944, effort: 7}
    - {name: openarm_right_joint6, low: -0.7854, high: 0.7854, velocity: 20.944, effort: 7}
    - {name: openarm_right_joint7, low: -1.5708, high: 1.5708, velocity: 20.944, effort: 7}
