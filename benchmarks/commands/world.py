"""A Gymnasium environment and a policy that cost next to nothing, for `eval run`."""

import gymnasium
import numpy as np

STEPS = 20


class Walk(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = np.zeros(1), 0
        return self.place, {}

    def step(self, action):
        self.place, self.steps = self.place + action, self.steps + 1
        ended = self.steps == STEPS
        return self.place, 0.0, ended, False, {"is_success": ended and self.place[0] > 0}


def load(_checkpoint):
    random = np.random.default_rng(0)
    return lambda _: random.normal(size=1)


gymnasium.register("Walk-v0", Walk)
