"""LeRobot, live: the tap inside its commands, its robots read on their own, and its camera stream.

Nothing here imports LeRobot until it is needed, so the base install can load all of it.
"""
