"""CPU time and memory, of calls and of whole processes."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

RUNS, ENOUGH_S = 4, 3.0
STEADYHAND = ("-m", "steadyhand")


def cpu_s(job):
    began_s = time.process_time()
    job()
    return time.process_time() - began_s


def best_cpu_s(*jobs, timer=cpu_s, runs=RUNS, enough_s=ENOUGH_S):
    """Each job's least time. They take turns, and a job drops out once it has had `enough_s`.

    One that is too long to repeat is charged for its imports, so run those first.
    """
    times_s = [[] for _ in jobs]
    for _ in range(runs):
        for job, own_s in zip(jobs, times_s, strict=True):
            if sum(own_s) < enough_s:
                own_s.append(timer(job))
    return [min(own_s) for own_s in times_s]


def process_cpu_s(arguments, **options):
    """The CPU time of Python with these arguments, and of the children that it waits for.

    Status 1 is a check that failed, as an audit's may, unless Python itself gave it.
    """
    with tempfile.TemporaryFile("w+") as output:
        options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output} | options
        process = subprocess.Popen([sys.executable, *map(str, arguments)], **options)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if "Traceback" in (said := output.read()) or process.returncode not in (0, 1):
            raise RuntimeError(f"{process.args} ended with status {process.returncode}:\n{said}")
    return usage.ru_utime + usage.ru_stime


def empty_cache(scratch):
    """From now on, this process and its children have measured no video."""
    os.environ["STEADYHAND_CACHE"] = folder = tempfile.mkdtemp(dir=scratch)
    return folder


def peak_mb():
    """A child inherits its parent's peak, so start it `apart` while the parent is small."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
