"""Turns an episode into records. Audit and replay share this, so that their findings agree."""

from collections.abc import Sequence

from steadyhand.offline.recording import Episode
from steadyhand.records import EpisodeMark, JointBlock, MeasuredFrames

Streams = Sequence[JointBlock | MeasuredFrames]


def start_mark(episode: Episode) -> EpisodeMark:
    return EpisodeMark("start", episode.origin_ns, episode.number, episode.task)


def end_mark(episode: Episode, latest_ns: int) -> EpisodeMark:
    """`latest_ns` is the latest time of any of the episode's rows and frames."""
    return EpisodeMark("end", latest_ns, episode.number)


def marked(episode: Episode, streams: Streams) -> list[EpisodeMark | JointBlock | MeasuredFrames]:
    """A whole episode, ready for an engine."""
    ends = [int(stream.t_ns.max()) for stream in streams if len(stream.t_ns)]
    return [start_mark(episode), *streams, end_mark(episode, max(ends, default=episode.origin_ns))]
