"""Finding the call that a result belongs to."""

from collections import defaultdict
from collections.abc import Iterator

from pytest_uaef.models import ToolCall


class OpenCalls:
    """The calls that have no result yet. Ids are reused, so the nearest call comes first."""

    def __init__(self) -> None:
        self._open: set[int] = set()
        self._by_id: dict[str | None, list[ToolCall]] = defaultdict(list)
        self._by_name: dict[str | None, list[ToolCall]] = defaultdict(list)

    def add(self, calls: list[ToolCall]) -> None:
        for call in reversed(calls):
            self._open.add(id(call))
            self._by_id[call.id].append(call)
            self._by_name[call.name].append(call)
            self._by_name[None].append(call)

    def __contains__(self, call: ToolCall) -> bool:
        return id(call) in self._open

    def __bool__(self) -> bool:
        return bool(self._open)

    def close(self, call: ToolCall) -> None:
        self._open.discard(id(call))

    def _nearest_first(self, stack: list[ToolCall]) -> Iterator[ToolCall]:
        while stack and id(stack[-1]) not in self._open:
            stack.pop()
        return (call for call in reversed(stack) if id(call) in self._open)

    def named(self, name: str | None) -> Iterator[ToolCall]:
        """The open calls of a tool, or of any tool for None."""
        return self._nearest_first(self._by_name[name])

    def find(self, call_id: str | None, name: str | None = None) -> ToolCall | None:
        if call_id is None:
            return next(self.named(name), None)
        found = next(self._nearest_first(self._by_id[call_id]), None)
        if found is None and name is not None:
            found = next(self._nearest_first(self._by_id[None]), None)
            return found if found is not None and found.name == name else None
        return found
