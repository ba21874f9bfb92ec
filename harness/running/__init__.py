"""Running an evaluation: the schedule, the runners, the rig and the screen."""
