"""Healthy takes to spoil, and reading a curated dataset without the product's readers."""

from typing import NamedTuple

import av
import numpy as np
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from steadyhand.offline.curation.curate import curate
from tests.offline.lerobot_writer import EPISODES, number_on, write_dataset

STATE, ACTION = "observation.state", "action"
ROWS, LAG = 600, 2
STEP = 360 / 4095


def take(seed, rows=ROWS, lag=LAG, fps=30):
    """An arm in degrees that never rests, and a gripper that closes once."""
    rng = np.random.default_rng(seed)
    t_s = np.arange(rows + lag)[:, None] / fps
    pace, phase = rng.uniform(0.8, 1.6, (2, 1, 6)), rng.uniform(0, 6, (2, 1, 6))
    command = 40 * np.sin(pace[0] * t_s + phase[0]) + 8 * np.sin(2.7 * pace[1] * t_s + phase[1])
    share = t_s[:, 0] / t_s[-1, 0]
    command[:, 5] = 40 - 15 * (np.tanh(30 * (share - 0.3)) - np.tanh(30 * (share - 0.7)))
    state = np.round((command[:-lag] + rng.normal(0, 0.03, (rows, 6))) / STEP) * STEP
    return {STATE: state.astype(np.float32), ACTION: command[lag:].astype(np.float32)}


def takes(count=5, **options):
    return [take(seed, **options) for seed in range(count)]


def paused(episode, row, rows):
    """With the robot standing for so many more rows at this one."""
    picks = np.sort(np.r_[np.arange(len(episode[STATE])), np.full(rows, row)])
    longer = {key: values[picks] for key, values in episode.items()}
    longer[STATE][row + 1 : row + rows : 2] += STEP  # exact repeats at speed would be a freeze
    return longer


def frozen(episode, row, rows):
    episode[STATE][row : row + rows] = episode[STATE][row - 1]


class Output(NamedTuple):
    result: object
    columns: dict

    def of(self, episode, key):
        """A column, in the rows that came from one source episode."""
        return self.columns[key][self.columns["source.episode_index"] == episode]

    def spans(self, episode):
        """The first and last source row of each part of a source episode."""
        frames, parts = self.of(episode, "source.frame_index"), self.of(episode, "episode_index")
        spans = [frames[parts == part] for part in np.unique(parts)]
        assert all((np.diff(span) == 1).all() for span in spans)
        return [(int(span[0]), int(span[-1])) for span in spans]

    def marked(self, episode, name):
        return self.of(episode, "source.frame_index")[self.of(episode, f"quality.{name}")].tolist()

    def decisions(self, episode):
        [record] = [each for each in self.result.manifest.episodes if each.episode == episode]
        return record.decisions

    def rules(self, episode):
        return [(decision.action, decision.rule) for decision in self.decisions(episode)]


def read(folder, result=None):
    table = ds.dataset(folder / "data").to_table().sort_by("index")
    return Output(result, {key: np.array(table[key].to_pylist()) for key in table.column_names})


def run(source, out, *arguments, **options):
    return read(out, curate(source, out, *arguments, stock=False, **options))


def curated(folder, episodes, dataset=None, **options):
    return run(write_dataset(folder / "in", episodes, **dataset or {}), folder / "out", **options)


def numbers_shown(folder, camera):
    """The number on each row's frame, for a dataset with one video file."""
    [path] = (folder / "videos" / camera).glob("*/*.mp4")
    with av.open(str(path)) as video:
        shown = {
            round(frame.time * 30): number_on(frame.to_ndarray(format="rgb24"))
            for frame in video.decode(video=0)
        }
    listed = pq.read_table(folder / EPISODES).to_pylist()
    return [
        shown[round(episode[f"videos/{camera}/from_timestamp"] * 30) + row]
        for episode in listed
        for row in range(episode["length"])
    ]
