"""Compiling the kernels, or loading them from the cache, before the robot moves."""

from functools import cache

import numpy as np

from steadyhand.records import SECOND_NS, EpisodeMark, Frame, JointBlock


@cache
def warm_up() -> None:
    """Take a throwaway engine through a made-up take, long enough for every check to start."""
    from steadyhand.engine import Engine  # importing it is part of the wait

    t_ns = np.arange(600) * (SECOND_NS // 30)
    command = np.sin(np.arange(603)[:, None] / np.array([7.0, 11.0])).astype(np.float32)
    block = JointBlock("a", ("b", "c"), t_ns, command[:-3], command[3:], effort=command[:-3])
    scene = np.random.default_rng(0).integers(0, 256, (48, 200), np.uint8)
    engine = Engine(live=True)
    engine.push(EpisodeMark("start", 0))
    engine.push(block)
    for index in range(100):
        engine.push(Frame("d", int(t_ns[index]), scene[:, index : index + 64].copy(), "gray"))
    engine.push(EpisodeMark("end", int(t_ns[-1])))
    engine.finish()
