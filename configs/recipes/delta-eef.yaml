# One arm's x, y, z, roll, pitch, yaw and gripper, served as velocities.
# These are the recipe's own switches. A dataset in a mixture may change any of them.
length_units: m # or cm or mm
max_translation: 0.5 # m/s: a step with any faster component is invalid
max_rotation: 1.0 # rad/s, likewise
translation_scale: 0.5 # what translation is divided by
rotation_scale: 1.0
