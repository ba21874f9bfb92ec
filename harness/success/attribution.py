"""Proposes why a rollout failed, from its joints and its wrist camera. It needs no torch."""

from dataclasses import dataclass
from typing import Literal

Cause = Literal["empty_grasp", "slip", "lock_up"]


@dataclass(frozen=True, slots=True)
class Proposal:
    cause: Cause
    t_s: float  # on the episode clock
    reason: str  # a sentence on what was seen
    frames_ns: tuple[int, ...]  # before, at and after it, for `Recording.pictures`
    automatic: bool = True  # nobody has confirmed it


@dataclass(frozen=True, slots=True)
class Attribution:
    episode: int
    proposals: tuple[Proposal, ...]  # in order of time
    camera: str | None  # that the frames are from: the wrist camera, if there is one
    grasp_s: float | None  # the last time that a gripper closed
    grasp_ns: int | None  # the frame that shows it
    not_checked: dict[Cause, str]  # and why

    @property
    def main(self) -> Proposal | None:
        """The last, since the policy went on after the others."""
        return self.proposals[-1] if self.proposals else None
