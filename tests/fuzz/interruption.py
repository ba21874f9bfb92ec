"""Runs a call in a forked process, which is killed or runs out of disk at a chosen step."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from steadyhand import output

_STEPS = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir", "os.truncate"}
_listeners = []


def _hear(event, arguments):
    if _listeners and (event in _STEPS or (event == "open" and arguments[2] & os.O_CREAT)):
        folder, listener = _listeners[-1]
        if (
            Path(str(arguments[0])).absolute().is_relative_to(folder)
        ):  # and not a library's own cache
            listener(event)


sys.addaudithook(_hear)  # which cannot be taken away again


@contextmanager
def before_each_step(folder, listener):
    """A step is a change that Python makes under `folder`."""
    _listeners.append((folder, listener))
    try:
        yield
    finally:
        _listeners.pop()


def kill_in(delay_s):
    """A delay also reaches into the writers that are not Python."""
    threading.Timer(delay_s, os.kill, [os.getpid(), signal.SIGKILL]).start()
    if not delay_s:
        time.sleep(60)


def leave_room(size):
    """A write that takes a file past this size is now cut short, and the next one fails."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def interrupted(call, folder, step, mishap, fatal):
    """Give the command's status and output, or None if it died. A failed write may be `fatal`."""

    def child():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
        output._STARTED_S, steps = time.time(), count()
        with before_each_step(folder, lambda _: next(steps) == step and mishap()):
            result = call()
        sender.send((result.exit_code, result.output))
        os._exit(0)

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()
    process = context.Process(target=child)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of the libraries' idle threads
        process.start()
    process.join(120)
    status = process.exitcode
    process.kill()
    assert status in (0, -signal.SIGKILL, -signal.SIGXFSZ), "it hung or crashed"
    return receiver.recv() if status == 0 else None
