# One or two arms, each of up to six angles and a gripper, served in radians.
# These are the recipe's own switches. A dataset in a mixture may change any of them.
drop_beyond_2pi: false # drop an episode with any angle beyond 2 pi
flip_joints: [] # the joints whose sign is reversed, by name
