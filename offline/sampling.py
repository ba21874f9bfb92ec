"""A few episodes that stand for a whole recording."""

from collections.abc import Sequence

import numpy as np

from steadyhand.offline.progress import Progress, no_progress
from steadyhand.offline.recording import Episode, Recording
from steadyhand.records import JointBlock

SAMPLE_EPISODES = 32  # enough for the spread between episodes, at a cost that does not grow


def sample(episodes: Sequence[Episode], most: int = SAMPLE_EPISODES) -> list[Episode]:
    """Up to `most`, spread evenly, so that every session of a recording has its say."""
    places = np.linspace(0, len(episodes) - 1, min(len(episodes), most))
    return [episodes[round(place)] for place in places]


def read_sample(
    recording: Recording, episodes: Sequence[Episode], progress: Progress = no_progress
) -> dict[int, list[JointBlock]]:
    """The joints of some episodes, by episode number."""
    joints = {}
    for done, episode in enumerate(episodes, 1):
        blocks = recording.joints(episode)
        if len(episodes) < len(recording.episodes):
            # Copied, since a view would keep its whole file in memory.
            blocks = [block.rows(np.arange(len(block.t_ns))) for block in blocks]
        joints[episode.number] = blocks
        progress("Learning the rig", done, len(episodes))
    return joints


def sample_blocks(recording: Recording) -> list[JointBlock]:
    sampled = read_sample(recording, sample(recording.episodes))
    return [block for blocks in sampled.values() for block in blocks]
