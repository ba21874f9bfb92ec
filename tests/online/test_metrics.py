"""The metrics endpoint, read over a real socket. tests/prometheus has the real server."""

import socket
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from steadyhand.cli import main
from steadyhand.online.demo.robot import Fault, SimulatedRobot
from steadyhand.online.metrics import MAX_STREAMS, Metrics
from steadyhand.online.monitor import monitor
from steadyhand.online.sinks import Sink
from steadyhand.records import SECOND_NS, EpisodeMark, JointBlock, Loss

ROBOT = SimulatedRobot(cameras=[])


@pytest.fixture
def scrape(script):
    """Runs records through a monitor, and gives what a scraper gets at the end."""

    def scrape(records, metrics=None):
        metrics, samples = metrics or Metrics("0"), {}

        class Scraper(Sink):
            def finish(self, monitor):
                metrics.step(monitor, 2**62)
                with build_opener(ProxyHandler({})).open(metrics.url, timeout=20) as response:
                    families = text_string_to_metric_families(response.read().decode())
                for sample in (sample for family in families for sample in family.samples):
                    name = sample.name.removeprefix("steadyhand_")
                    labels = (value for _, value in sorted(sample.labels.items()))
                    samples[(name, *labels)] = sample.value

        monitor([script(records)], until_end=True, sinks=[metrics, Scraper()])
        return samples

    return scrape


def rows(stream):
    return JointBlock(stream, ("a",), np.arange(3) * SECOND_NS // 30, np.zeros((3, 1), np.float32))


def test_it_counts_what_happened(scrape):
    frozen = ROBOT.take(1, [Fault("freeze", 3.3, 3.9)]).records()
    samples = scrape(
        [*ROBOT.take(0).records(), *frozen, EpisodeMark("discard", 0), Loss("arms", 4)]
    )
    assert samples["findings_total", "freeze", "defect", "arms"] == 1
    assert samples["findings_total", "spike", "defect", "arms"] == 0
    assert samples["findings_open", "freeze", "defect", "arms"] == 0
    assert (samples["takes_total", "keep"], samples["takes_total", "redo"]) == (1, 1)
    assert samples["takes_discarded_total",] == 1
    assert (samples["checked_total", "arms"], samples["unchecked_total", "lost", "arms"]) == (
        700,
        4,
    )
    assert samples["stream_rate_hertz", "arms"] == pytest.approx(50, rel=0.01)
    assert samples["lag_seconds", "arms"] == pytest.approx(0.07, abs=0.02)


def test_names_stay_text_and_their_number_is_bounded(scrape):
    odd = ['a"} 1\n# b\\', "x" * 300 + "1", "x" * 300 + "2", "(other)"]
    samples = scrape(map(rows, [*odd, *map(str, range(100))]))
    checked = {key[1]: count for key, count in samples.items() if key[0] == "checked_total"}
    assert len(checked) == MAX_STREAMS + 1
    assert (checked['a"} 1 # b\\'], sum(checked.values())) == (3, 3 * 104)
    assert max(map(len, checked)) < 110


def test_scrapers_that_hang_hold_up_neither_the_monitor_nor_others(scrape):
    metrics = Metrics("0")
    where = urlsplit(metrics.url)
    assert where.hostname == "127.0.0.1"
    with socket.create_connection((where.hostname, where.port)) as stalled:
        stalled.sendall(b"GET /metr")
        assert scrape([rows("arm")], metrics)["checked_total", "arm"] == 3


@pytest.mark.parametrize("address", ["many", "70000", "127.0.0.1:", "http://127.0.0.1:1", None])
def test_an_unusable_address_is_refused(address):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = address or str(taken.getsockname()[1])
        result = CliRunner().invoke(main, ["monitor", "tcp://127.0.0.1:*", "--metrics", address])
    assert (result.exit_code, "Give a free port" in result.output) == (2, True)
