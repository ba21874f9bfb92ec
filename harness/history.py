"""What a log's events add up to. A live run and a report both read it from here."""

from dataclasses import dataclass, field

from steadyhand.harness import events
from steadyhand.harness.events import Drawn, Ending, Event, Measures, Voided


@dataclass(slots=True)
class Rollout:
    number: int
    pair: int
    policy: str
    scene: str
    conditions: dict[str, str]
    moved: bool = False
    ending: Ending | None = None
    measures: Measures | None = None  # None if the harness died before it could log them
    cameras: tuple[str, ...] = ()
    success: bool | None = None  # None until it is labelled
    failed_stage: str | None = None  # None for a success, or if the operator gave none
    void: Voided | None = None  # `void.rollout` is the one that the void was raised on


@dataclass(slots=True)
class Attempt:
    """One go at a pair: a scene, and a rollout of each policy that is still in the running."""

    drawn: Drawn
    rollouts: list[Rollout] = field(default_factory=list)
    void: Voided | None = None

    @property
    def outcomes(self) -> dict[str, Rollout]:
        """The labelled rollouts that stand, by policy."""
        return {r.policy: r for r in self.rollouts if r.success is not None and not r.void}

    @property
    def waiting(self) -> list[str]:
        """The policies with no outcome yet, in their order."""
        outcomes = self.outcomes
        return [policy for policy in self.drawn.order if policy not in outcomes]


@dataclass(slots=True)
class History:
    opened: events.Opened
    attempts: list[Attempt] = field(default_factory=list)
    rollouts: list[Rollout] = field(default_factory=list)  # all that were started, voided or not
    undos: list[events.Undone] = field(default_factory=list)
    notes: list[events.Noted] = field(default_factory=list)
    resumes: list[events.Resumed] = field(default_factory=list)
    warm_ups: list[events.WarmedUp] = field(default_factory=list)
    departed: list[events.Departed] = field(default_factory=list)
    closed: events.Closed | None = None

    @property
    def pairs(self) -> list[Attempt]:
        """The complete pairs that count, in the order in which they were run."""
        return [each for each in self.attempts if not each.void and not each.waiting]

    @property
    def voids(self) -> list[Rollout]:
        """The rollouts on which a void was raised. Their partners have `void` set too."""
        return [r for r in self.rollouts if r.void and r.void.rollout == r.number]

    @property
    def departures(self) -> list[str]:
        """Every departure from the plan, as a sentence. They name policies."""
        causes = {
            "rig": "for a rig fault",
            "operator": "by the operator",
            "interrupted": "on resume",
        }
        lines = [
            f"Rollout {r.number} ({r.policy}, pair {r.pair}) was voided {causes[r.void.cause]}, "
            f"{'after' if r.moved else 'before'} motion began: {r.void.reason}"
            for r in self.voids
            if r.void
        ]
        lines += [
            f"Rollout {r.number} ({r.policy}, pair {r.pair}) was aborted by the operator"
            for r in self.rollouts
            if r.ending == "abort"
        ]
        for undo in self.undos:
            r = self.rollouts[undo.rollout - 1]
            now = (
                "void"
                if r.void
                else {True: "a success", False: "a failure", None: "open"}[r.success]
            )
            lines.append(
                f"The {undo.what} of rollout {r.number} ({r.policy}) was undone. It is now {now}"
            )
        lines += [f"The run was resumed at {each.at:%Y-%m-%d %H:%M} UTC" for each in self.resumes]
        return lines + [each.text for each in self.departed]

    def apply(self, event: Event) -> None:
        """Take in the next event. Raises ValueError for one that cannot follow the others."""
        if self.closed or isinstance(event, events.Opened):
            raise ValueError("it lies outside the run")
        if isinstance(event, events.Resumed):
            self.resumes.append(event)
        elif isinstance(event, events.WarmedUp):
            self.warm_ups.append(event)
        elif isinstance(event, events.Noted):
            self.notes.append(event)
        elif isinstance(event, events.Departed):
            self.departed.append(event)
        elif isinstance(event, events.Closed):
            self.closed = event
        elif isinstance(event, Drawn):
            self.attempts.append(Attempt(event))
        elif isinstance(event, events.Started):
            self._start(event)
        elif 0 < event.rollout == len(self.rollouts):
            self._amend(self.rollouts[-1], event)
        else:
            raise ValueError(f"rollout {event.rollout} is not the latest")

    def _start(self, event: events.Started) -> None:
        due = self.attempts[-1].waiting[:1] if self.attempts else []
        if event.rollout != len(self.rollouts) + 1 or due != [event.policy]:
            raise ValueError(f"rollout {event.rollout} is out of turn")
        drawn = self.attempts[-1].drawn
        rollout = Rollout(event.rollout, drawn.pair, event.policy, drawn.scene, drawn.conditions)
        self.rollouts.append(rollout)
        self.attempts[-1].rollouts.append(rollout)

    def _amend(
        self,
        rollout: Rollout,
        event: events.Moved | events.Ended | events.Labelled | Voided | events.Undone,
    ) -> None:
        if isinstance(event, events.Moved):
            rollout.moved = True
        elif isinstance(event, events.Ended):
            rollout.ending, rollout.measures = event.ending, event.measures
            rollout.cameras = event.cameras
        elif isinstance(event, events.Labelled):
            rollout.success, rollout.failed_stage = event.success, event.failed_stage
        elif isinstance(event, events.Undone):
            self.undos.append(event)
            if event.what == "void":
                self._void_pair(None)
            else:
                rollout.success = rollout.failed_stage = None
        elif event.cause == "interrupted":
            rollout.void, rollout.ending = event, "interrupted"
        else:
            self._void_pair(event)

    def _void_pair(self, void: Voided | None) -> None:
        index = max(i for i, each in enumerate(self.attempts) if each.rollouts)
        attempt = self.attempts[index]
        del self.attempts[index + 1 :]  # drawn since, and not begun
        attempt.void = void
        for rollout in attempt.rollouts:
            if rollout.ending != "interrupted":
                rollout.void = void
