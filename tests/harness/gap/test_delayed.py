import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium import spaces

from steadyhand.cli import main
from steadyhand.errors import SteadyhandError
from steadyhand.harness.gap.delayed import Delayed
from steadyhand.harness.gap.result import DELAYED_ENV


class Reach(gymnasium.Env):
    """Steer to 1 in steps of 20 ms. It shows its step's number, in buffers that it reuses."""

    dt = 0.02
    action_space = spaces.Box(-9, 9, ())
    observation_space = spaces.Dict(
        state=spaces.Box(-np.inf, np.inf, (2,), float), top=spaces.Box(0, 255, (2, 2, 3), np.uint8)
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {"state": np.zeros(2), "top": np.zeros((2, 2, 3), np.uint8)}
        return self.seen, {}

    def step(self, action):
        self.seen["state"] += 1, action
        self.seen["top"] += 1
        steps, place = self.seen["state"]
        return (
            self.seen,
            0.0,
            False,
            steps >= 12,
            {"success": steps >= 12 and abs(place - 1) < 0.01},
        )


gymnasium.register("GapReach-v0", Reach, disable_env_checker=True)


def test_states_and_pictures_arrive_late_in_every_episode():
    env = Delayed(Reach(), delay_s=0.04, camera_delay_s=0.02)
    for _ in range(2):
        seen = [env.reset()[0], *(env.step(0)[0] for _ in range(5))]
        assert [each["state"][0] for each in seen] == [0, 0, 0, 1, 2, 3]
        assert [each["top"][0, 0, 0] for each in seen] == [0, 0, 0, 0, 1, 2]


@pytest.mark.parametrize("delay_s", [-1, 120, float("nan"), "40 ms", 0.001])
def test_a_senseless_delay_is_refused(delay_s):
    with pytest.raises(SteadyhandError, match="delay"):
        Delayed(Reach(), delay_s)


def test_a_plan_shows_what_the_delay_costs(tmp_path):
    (tmp_path / "steering.py").write_text(
        "def load(_):\n    return lambda seen: 0.8 * (1 - seen['state'][1])\n"
    )
    late = f'"{DELAYED_ENV}", env_options: {{env: GapReach-v0, delay_s: 0.06}}'
    (tmp_path / "plan.yaml").write_text(
        f"""
        task: Reach
        success: It is at 1
        policies:
          - {{name: late, runner: {{kind: gym, callable: "steering:load", env: {late}}}}}
          - {{name: prompt, runner: {{kind: gym, callable: "steering:load", env: GapReach-v0}}}}
        """
    )
    ran = CliRunner().invoke(
        main, ["eval", "run", str(tmp_path / "plan.yaml"), "--out", str(tmp_path / "run")]
    )
    assert ran.exit_code == 0, ran.output
    assert "prompt is better than late" in ran.output
