"""The demo robot as a recording, in memory or on disk."""

from pathlib import Path

from steadyhand.offline.recording import Episode, Recording
from steadyhand.online.demo.robot import NAMES, TASK, SimulatedRobot
from tests.offline.lerobot_writer import write_dataset


class Simulated(Recording):
    """`faults` lists each episode's own."""

    def __init__(self, faults=((), ()), cameras=("overhead",), size=(96, 128), start_ns=0, **robot):
        robot = SimulatedRobot(cameras=cameras, size=size, **robot)
        self.takes = [robot.take(n, own, start_ns=start_ns) for n, own in enumerate(faults)]
        self.episodes = [Episode(number, start_ns, TASK) for number in range(len(faults))]
        self.path, self.format, self.cameras = Path("simulated"), "simulated", cameras
        self.damage, self.checks = [], []

    def joints(self, episode):
        return [self.takes[episode.number].joints]

    def frames(self, episode, camera):
        return self.takes[episode.number].frames(camera)


def write_simulated(root, faults, cameras=("overhead",), size=(96, 128), names=NAMES, **dataset):
    """A LeRobot dataset at 25 Hz."""
    takes = Simulated(faults, cameras, size, rate_hz=25).takes
    return write_dataset(
        root,
        [{"observation.state": t.joints.position, "action": t.joints.command} for t in takes],
        fps=25,
        cameras=[f"observation.images.{camera}" for camera in cameras],
        frames=lambda n, key: [frame.image for frame in takes[n].frames(key.rpartition(".")[2])],
        names={"observation.state": names, "action": names},
        **dataset,
    )
