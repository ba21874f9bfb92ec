"""The two ways of checking a recording. Each starts cold, with no profile."""

import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from steadyhand.offline.audit import audit
from steadyhand.offline.recording import Recording
from steadyhand.offline.replay import replay
from steadyhand.online.monitor import monitor
from steadyhand.online.publisher import Publisher
from steadyhand.results import Results


def run_audit(recording: Recording) -> Results:
    return audit(recording).results


def run_live(recording: Recording) -> Results:
    """`replay --speed 0` into the real monitor loop, over a socket."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        address, stop = f"ipc://{folder}/monitor", threading.Event()
        results = pool.submit(monitor, [address], until_end=True, stop=stop)
        try:
            with Publisher(address, "replay", lossless=True) as publisher:
                replay(recording, publisher, speed=0)
        finally:
            stop.set()
            if error := results.exception():
                raise error
        return results.result()


RUNNERS: dict[str, Callable[[Recording], Results]] = {"audit": run_audit, "live": run_live}
