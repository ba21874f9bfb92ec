version: 1
hardware:
  name: ALOHA (ViperX 300 S)
  aliases: [aloha, mobile-aloha, viperx, viperx300s, vx300s]
  joints:
  - {name: waist, low: -3.1416, high: 3.1416, velocity: 3.0}
  - {name: shoulder, low: -1.85, high: 1.7628, velocity: 3.0}
  - {name: elbow, low: -1.7628, high: 1.7628, velocity: 3.0}
  - {name: forearm_roll, low: -3.1416, high: 3.1416, velocity: 3.0}
  - {name: wrist_angle, low: -2.2689, high: 2.2689, velocity: 3.0}
  - {name: wrist_rotate, low: -3.1416, high: 3.1416, velocity: 3.0}
  ticks_per_turn: 4096
  position_margin: 0.02
timing:
  arms: {rate_hz: 50.0, longest_s: 0.02}
  overhead: {rate_hz: 25.0, longest_s: 0.04}
joints:
  arms:
    joints:
    - {name: left_waist, low: -0.340544, high: 0.477068, step: 0.00153396, leap: 0.00341797, acceleration: 4.0,
      jerk: 80.0, command_leap: 0.00170898, gain: 1.0}
    - {name: left_shoulder, low: -0.256175, high: 0.515418, step: 0.00153393, leap: 0.00170898, acceleration: 4.0,
      jerk: 96.0, command_leap: 0.00170898, gain: 1.0}
    - {name: left_elbow, low: 0.115049, high: 0.650408, step: 0.00153393, leap: 0.00170898, acceleration: 2.0,
      jerk: 80.0, command_leap: 0.00170898, gain: 1.0}
    - {name: left_forearm_roll, low: -0.191748, high: 0.191748, step: 0.00153397, leap: 0.00170898, acceleration: 3.0,
      jerk: 80.0, command_leap: 0.00170898, gain: 1.0}
    - {name: left_wrist_angle, low: 0.378893, high: 1.13208, step: 0.00153393, leap: 0.00341797, acceleration: 6.0,
      jerk: 96.0, command_leap: 0.00170898, gain: 1.0}
    - {name: left_wrist_rotate, low: -0.463262, high: 0.463262, step: 0.00153396, leap: 0.00341797, acceleration: 4.0,
      jerk: 80.0, command_leap: 0.00341797, gain: 1.0}
    - {name: left_gripper, low: 0.349748, high: 1.00016, step: 0.00153393, leap: 0.0078125, stepwise: 0.00970874,
      acceleration: 40.0, jerk: 320.0, command_leap: 0.0078125, gain: 1.0}
    - {name: right_waist, low: -0.523087, high: 0.381961, step: 0.00153396, leap: 0.00170898, acceleration: 3.5,
      jerk: 96.0, command_leap: 0.00341797, gain: 1.0}
    - {name: right_shoulder, low: -0.256175, high: 0.575243, step: 0.00153396, leap: 0.00341797, acceleration: 4.0,
      jerk: 96.0, command_leap: 0.00341797, gain: 1.0}
    - {name: right_elbow, low: 0.0138058, high: 0.60132, step: 0.00153393, leap: 0.00170898, acceleration: 2.5,
      jerk: 96.0, command_leap: 0.00170898, gain: 1.0}
    - {name: right_forearm_roll, low: -0.111981, high: 0.111981, step: 0.00153398, leap: 0.00170898, stepwise: 0.0229008,
      acceleration: 2.0, jerk: 80.0, command_leap: 0.00170898, gain: 1.0}
    - {name: right_wrist_angle, low: 0.392699, high: 1.13208, step: 0.00153393, leap: 0.00341797, acceleration: 6.0,
      jerk: 80.0, command_leap: 0.00341797, gain: 1.0}
    - {name: right_wrist_rotate, low: -0.306796, high: 0.306796, step: 0.00153396, leap: 0.00170898, acceleration: 2.0,
      jerk: 80.0, command_leap: 0.00170898, gain: 1.0}
    - {name: right_gripper, low: 0.349748, high: 1.00016, step: 0.00153393, leap: 0.0078125, stepwise: 0.010101,
      acceleration: 40.0, jerk: 384.0, command_leap: 0.00976562, gain: 1.0}
    units: rad
    moved_s: 5.42
    action: target
    lag_s: 0.06995
    delay_s: 0.07
cameras:
  overhead:
    sharpness: 500.9
    slope: -0.1729
    sharpness_spread: 0.1048
    fineness: 0.269
    brightness: 145.4
    brightness_spread: 0.009287
    lag_s: 0.0
    follows: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]
    views:
    - {sample: 0, picture: hXp9fIu7iI+VlpibnpmUkYmEf4GEiI6TlISIkIuAk6SGhISDhYyNkpmfoZSlnJaKenFveIeUmpubl5CKh4aQm4d2g4aIjI6SlpidnKKgnZiSjoeEipGdo6WknpWPiYiMhYGGjJOShJeZnqSRoZ+ak42KjJScpKSilpeUj4GCjJGJjI6Qk5d/n6CkpJ6goJyalZOWl6GlpqagmI6JaH2QlZiYmJaWlpmcnJ6dnJyampiYmJp7k5+pqqSelpGOkZebmpWPi4mGkoyOk5aboKKhoaCcm5iWkaKfnpyYkpKKiI+cm5iclGySkJCUnZ6alpKRlZeZnJ+goaKal5SRkoSQmaGZlpaPZY2HjI6OjY2NjY6NknmZn6KfnJKNhoODiI+lpp2emo+Ll3+Ip5CKiYSFhomNkJOWmJmWl5KOjIuOk5CSa0pej42MjpWVjo2NiomKj6N5j5CSjpOWk5KOYUZskI4zHSBrfnF6ipGRjpCRkI6Mj32IkpCLiIOGg2sgHS2GjTAcKFBmf5WSj46LjI2KhYGAg4uRk4OKjoNgWB0cKnqgczxSgpOJlpmgnpyYko+MipKQk5WVr46Oin2CWj9wopyfnpyZmJmcmpWem5iTkZKVmpCQj46Sl5iTkpiWiHislKKjpKOkpaWkmKWgn5V9kpWUi46NjI6TlomOpIOLg6iIkZiepKajo6KkpaOmm5mbl5SQj4+RkZWYnKCssbi6uY2WjZClp6insKmmoaeZlZWTlZaRjo6QlZmcoKKnrrGyiYxpb6WprbGuraukoJyanY6AnY14lJGPk4acqbC3orCTk46drrCwpo+kop+dmJ2smZOin5mWlpicjKOwtLassZaboqqwsK2ppKKhn6GhoaaeeH+Tnpyal5mfo6emo5+hm52gp6usrKmlnZeTj4Z/iICbf6Omnp2bmZiamZqck4KnrK+ysbCvqaOhnpaRg4KMoqSgnZyRiqOhm5SNjI+LjaSmqKyWfaiinpqVkY2NjY2Xk5GNl5qeoZ2ZkoyIiYyQ}
