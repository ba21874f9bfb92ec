"""`steadyhand monitor` for half an hour, then with all around it failing, then overloaded.

The load is that of `monitor_load`. The monitor serves metrics, writes findings and records faults.

    python -m benchmarks.soak [MINUTES]
"""

import itertools
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import zmq
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.monitor_load import FPS, RATE_HZ, TAKE_S, VIEWS, feed, record_take

PER_TAKE = TAKE_S * (RATE_HZ + FPS * len(VIEWS))


def overslept_s():
    """A pause of the whole machine shows here, and is no fault of the monitor's."""
    began = time.monotonic()
    time.sleep(0.1)
    return time.monotonic() - began - 0.1


class Rig:
    def __init__(self, folder):
        self.out, self.take = folder / "out", record_take()
        command = [sys.executable, "-m", "steadyhand", "monitor", "tcp://127.0.0.1:*"]
        command += ["--profile", "aloha", "--out", self.out, "--record", folder / "bags"]
        command += ["--metrics", "0", "--state", "tcp://127.0.0.1:*"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        # Nothing reads its output after these lines, as when a terminal is paused.
        lines = itertools.islice(self.process.stdout, 4)
        self.address, self.state, _, self.url = (line.split()[-1] for line in lines)

    def producer(self, takes, rigs=1):
        arguments = self.address, *self.take, takes, rigs
        process = multiprocessing.get_context("spawn").Process(target=feed, args=arguments)
        process.start()
        return process

    def scrape(self):
        with build_opener(ProxyHandler({})).open(self.url, timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
        totals = Counter()
        for sample in (sample for family in families for sample in family.samples):
            name = sample.labels.get("cause") or sample.labels.get("kind") or sample.name
            totals[name.removeprefix("steadyhand_")] += sample.value
        return totals

    def phase(self, name, takes, rigs=1):
        before, producer, memory_mb = self.scrape(), self.producer(takes, rigs), []
        pause_s = 0.0
        while producer.is_alive():
            pause_s = max(pause_s, *(overslept_s() for _ in range(20)))
            memory_mb.append(self.scrape()["process_resident_memory_bytes"] / 1e6)
        time.sleep(2)
        counts, sent = self.scrape() - before, takes * rigs * PER_TAKE
        thirds = (memory_mb[len(memory_mb) * part // 3 - 1] for part in (1, 2, 3))
        cells = [name, f"{sent:,}", f"{sent - counts['checked_total']:,.0f}"]
        cells += [f"{counts[key]:,.0f}" for key in ("shed", "lost", "overload")]
        cells += [", ".join(f"{mb:.0f}" for mb in thirds), f"{pause_s:.2f} s"]
        print("|", " | ".join(cells), "|", flush=True)

    @contextmanager
    def stalled(self):
        """A scraper that stops mid-request, a dashboard that never reads, a write that hangs."""
        where, findings = urlsplit(self.url), self.out / "findings.jsonl"
        findings.unlink()
        os.mkfifo(findings)
        with zmq.Context() as context, context.socket(zmq.SUB) as dashboard:
            dashboard.rcvhwm = dashboard.rcvbuf = 1
            dashboard.subscribe(b"")
            dashboard.connect(self.state)
            with socket.create_connection((where.hostname, where.port)) as scraper:
                scraper.sendall(b"GET /metr")
                yield
        reader = os.open(findings, os.O_RDONLY | os.O_NONBLOCK)
        findings.unlink()
        time.sleep(1)
        os.close(reader)


def main():
    takes = round(float(sys.argv[1] if sys.argv[1:] else 30) * 60 / TAKE_S)
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder))
        try:
            print("| Phase | Sent | Unchecked | Shed | Lost | `overload` | MB, by thirds | Pause |")
            rig.phase("Steady", takes)
            print("findings:", (rig.out / "findings.jsonl").read_text() or "none")
            with rig.stalled():
                killed = rig.producer(1)
                time.sleep(TAKE_S / 2)
                killed.kill()
                time.sleep(2)  # its silence is the finding whose write hangs
                rig.phase("Producer killed; scraper, dashboard and disk stalled", 3)
            rig.phase("Ten times the load", 6, rigs=10)
            rig.phase("Back to one rig", 3)
        finally:
            rig.process.terminate()
            rig.process.communicate()
        summary = json.loads((rig.out / "summary.json").read_text())
        print("status:", rig.process.returncode, "complete:", summary["complete"])


if __name__ == "__main__":
    main()
