"""A run in a Gymnasium environment, with no operator."""

import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, redirect_stdout
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steadyhand.errors import SteadyhandError
from steadyhand.harness import events
from steadyhand.harness.log import rollout_folder
from steadyhand.harness.plan import Policy
from steadyhand.harness.running.feed import Feed
from steadyhand.harness.running.process import OUTPUT
from steadyhand.harness.running.session import Session
from steadyhand.harness.running.start import PATIENCE_S
from steadyhand.offline.progress import Progress
from steadyhand.online.monitor import Monitor
from steadyhand.online.source import Input
from steadyhand.records import MAX_JOINTS, SECOND_NS, Frame, JointBlock

SUCCESS_KEYS = ("is_success", "success")
STATE_KEYS = ("agent_pos", "observation.state", "state", "observation")
USUAL_FPS = 30


class Player(NamedTuple):
    env: Any
    act: Callable[[Any], Any]
    thread: ThreadPool  # the policy's own, which can be left behind if it hangs


class _HungError(Exception):
    """A policy gave no action, so simulated time would never reach the limit."""


class Observations:
    """A source of the joints and images in an environment's observations."""

    lossless = drained = True
    ended = False

    def __init__(self) -> None:
        self.addresses: list[str] = []
        self._waiting: list[Input] = []

    def put(self, observation: Any, t_ns: int, fps: float, name: str = "state") -> None:
        if isinstance(observation, Mapping):
            for key, value in observation.items():
                self.put(value, t_ns, fps, str(key))
        elif not isinstance(observation, np.ndarray):
            return
        elif observation.dtype == np.uint8 and observation.shape[2:] == (3,):
            self._waiting.append(Frame(name, t_ns, observation.copy(), "rgb", fps))
        elif name in STATE_KEYS and observation.ndim == 1 and 0 < observation.size <= MAX_JOINTS:
            names = tuple(f"{name}_{index}" for index in range(observation.size))
            row = observation.astype(np.float32)[None]
            self._waiting.append(JointBlock(name, names, np.array([t_ns]), row, rate_hz=fps))

    def read(self) -> list[Input]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def close(self) -> None:
        """There is nothing to release."""


def simulate(session: Session, progress: Progress) -> None:
    """Run to the verdict."""
    observations = Observations()
    feed = Feed([observations])
    feed.lossless = True
    monitor = Monitor([feed], session.profile, [feed])
    feed.start(monitor)
    with ExitStack() as stack:
        sys.path.insert(0, str(session.home))
        stack.callback(sys.path.remove, str(session.home))
        players: dict[str, Player] = {}
        while not session.history.closed:
            for name in [name for name in session.policies if name not in players]:
                with _diverted(session.out / "warm-up.log"):
                    players[name] = _load(session.policies[name], session.home, stack)
            if session.due is None:
                session.advance()
            else:
                progress("Pairs", session.drawn.pair, session.plan.test.max_pairs)
                name, take = session.due, session.begin()
                feed.takes.append(take)
                try:
                    with _diverted(rollout_folder(session.out, take.number) / OUTPUT):
                        success, ending, time_s = _play(
                            session, players[name], observations, monitor
                        )
                except _HungError:
                    success, ending, time_s = False, "time_limit", session.plan.time_limit_s
                    text = f"{name} hung in pair {session.drawn.pair}, and was loaded again."
                    session.log(events.Departed(rollout=take.number, text=text))
                    del players[name]
                finally:
                    take.over = True
                    monitor.step()
                take.rule.fault = None  # a renderer does not die, but it can repeat itself exactly
                session.log(events.Labelled(rollout=take.number, success=success))
                session.end(take, ending, time_s)


def _load(policy: Policy, home: Path, stack: ExitStack) -> Player:
    try:
        import gymnasium
    except ImportError:
        raise SteadyhandError(
            'A gym runner needs Gymnasium: `pip install ".[gym]"` in a clone of Steadyhand'
        ) from None
    runner, local = policy.runner, home / Path(policy.checkpoint).expanduser()
    checkpoint = str(local) if policy.checkpoint and local.exists() else policy.checkpoint
    thread = stack.enter_context(ThreadPool(1))  # unlike an executor's, it is a daemon
    try:
        load = pkgutil.resolve_name(runner.callable or "")
        act = thread.apply(load, [checkpoint])  # may register the env
        options: dict[str, Any] = runner.env_options
        env = stack.enter_context(closing(gymnasium.make(runner.env or "", **options)))
    except Exception as error:
        raise SteadyhandError(
            f"Cannot load {policy.name}: {error!r}. Check its `callable` and `env` in the plan"
        ) from error
    if not callable(act):
        raise SteadyhandError(
            f"{runner.callable} must return a function from observation to action"
        )
    return Player(env, act, thread)


def _play(
    session: Session, player: Player, observations: Observations, monitor: Monitor
) -> tuple[bool, events.Ending, float]:
    """Time is the simulator's. An error in the policy, or from its action, is a failure."""
    env, act, thread = player

    def ask(call: Callable[..., Any], *arguments: Any) -> Any:
        answer = thread.apply_async(call, arguments)
        answer.wait(session.plan.time_limit_s + PATIENCE_S)
        if not answer.ready():
            raise _HungError
        return answer.get()

    step_s = getattr(env.unwrapped, "dt", None) or 1 / (env.metadata.get("render_fps") or USUAL_FPS)
    observation, _ = env.reset(seed=session.drawn.seed, options=session.scene)
    session.log(events.Moved(rollout=len(session.history.rollouts)))
    steps, judged = 0, False
    ending: events.Ending = "time_limit"
    while steps < max(round(session.plan.time_limit_s / step_s), 1):
        observations.put(observation, round(steps * step_s * SECOND_NS), 1 / step_s)
        monitor.step()
        try:
            if not steps and hasattr(act, "reset"):
                ask(act.reset)
            observation, _, terminated, truncated, info = env.step(ask(act, observation))
        except _HungError:
            raise
        except Exception:
            traceback.print_exc()
            return False, "crash", steps * step_s
        steps += 1
        judged |= any(key in info for key in SUCCESS_KEYS)
        if any(info.get(key) for key in SUCCESS_KEYS):
            return True, "finished", steps * step_s
        if terminated or truncated:
            ending = "finished" if terminated else "time_limit"
            break
    if not (judged or any(trial.success for trial in session.history.rollouts)):
        raise SteadyhandError(
            "The environment's info held neither `is_success` nor `success`, so no rollout could "
            "succeed. Register it with a wrapper that adds one to every step"
        )
    return False, ending, steps * step_s


@contextmanager
def _diverted(path: Path) -> Iterator[None]:
    with path.open("a", encoding="utf-8") as file, redirect_stdout(file), redirect_stderr(file):
        yield
