"""std_srvs/Trigger services that mark episodes, and answer with the verdict."""

from collections.abc import Callable
from typing import Any, Literal

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

from steadyhand.findings import Verdict
from steadyhand.online.wording import describe_verdict
from steadyhand.records import EpisodeMark

Edge = Literal["start", "end", "discard"]
EDGES: tuple[Edge, ...] = ("start", "end", "discard")
_NOTHING = {"end": "No take is open.", "discard": "There is no take to discard."}


class MarkServices:
    """A call is answered one step after its mark was handed over, when the engine has judged it."""

    def __init__(self, node: Any) -> None:
        self.verdict: Verdict | None = None  # set by the caller as it is heard
        self._calls: list[tuple[Edge, Any]] = []
        self._marked: tuple[Edge, Any] | None = None
        group = ReentrantCallbackGroup()
        for edge in EDGES:
            name = f"~/{edge}_episode"
            node.create_service(Trigger, name, self._handler(edge), callback_group=group)

    @property
    def busy(self) -> bool:
        return bool(self._calls or self._marked)

    def _handler(self, edge: Edge) -> Callable[..., Any]:
        async def handle(request: Any, response: Any) -> Any:
            self._calls.append((edge, answer := Future()))
            response.success, response.message = await answer
            return response

        return handle

    def answer(self, episode: int | None) -> None:
        """Answer the call whose mark has been checked. `episode` is the open take's."""
        if self._marked:
            (edge, answer), self._marked = self._marked, None
            if edge == "start":
                answer.set_result((True, f"Episode {episode}: started"))
            elif self.verdict is None:
                answer.set_result((False, _NOTHING[edge]))
            else:
                answer.set_result((True, describe_verdict(self.verdict)))

    def next_mark(self) -> EpisodeMark | None:
        """The mark of the oldest call that is waiting, not yet timed."""
        if not self._calls:
            return None
        self._marked, self.verdict = self._calls.pop(0), None
        return EpisodeMark(self._marked[0], 0)
