"""Following a runtime in AgentCore Observability."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from pytest_uaef.agents.cloudwatch import Logs, Record, Runtime
from pytest_uaef.monitoring.buffer import Arrival, ConversationBuffer
from pytest_uaef.monitoring.spans import Requests, request_id
from pytest_uaef.monitoring.state import State

# A backlog is read this many seconds at a time, so memory does not grow with it.
_SLICE = 3600


class AgentCoreSource:
    """The first run looks back `since` seconds. Later ones go on from where the last stopped."""

    def __init__(self, runtime: Runtime, since: float) -> None:
        self._runtime, self._since, self._logs = runtime, since, Logs(runtime)

    def __str__(self) -> str:
        return f"{self._runtime.id}-{self._runtime.endpoint}"

    def horizon(self, state: State, now: float) -> float:
        """The time up to which the next pass reads."""
        until = state.logs.until
        return min((now - self._since if until is None else until) + _SLICE, now)

    def arrivals(self, state: State, buffer: ConversationBuffer) -> Iterator[Arrival]:
        cursor, late = state.logs, buffer.timeouts.late
        if cursor.until is None:
            cursor.start = cursor.until = buffer.now - min(self._since, _SLICE)
            # Only the end of a request that began earlier would be seen.
            earlier = self._records(cursor.start - late, cursor.start)
            buffer.dismiss(request_id(record.trace_id) for record in earlier)
        requests = Requests(buffer)
        began: dict[str, float] = {}
        for record in self._records(cursor.start, buffer.now):
            request, time = request_id(record.trace_id), record.time.timestamp()
            began[request] = min(time, began.get(request, time))
            # A record that the last pass did not see has arrived since, whatever its time.
            requests.add(request, record.data, f"trace {record.trace_id}", max(time, cursor.until))
        yield from buffer.offer(requests.groups())
        waiting = [time for request, time in began.items() if not buffer.is_done(request)]
        cursor.start = max(cursor.start, min([buffer.now, *waiting]) - late)
        cursor.until = buffer.now

    def _records(self, start: float, end: float) -> Iterator[Record]:
        window = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)
        traces = set()
        for record in self._logs.records(*window, own_first=True):
            if record.group == self._logs.own_group:
                traces.add(record.trace_id)
            # The shared group has the spans of every application in the account.
            if record.trace_id in traces or self._names_the_runtime(record):
                yield record

    def _names_the_runtime(self, record: Record) -> bool:
        resource, runtime = json.dumps(record.data.get("resource")), self._runtime
        names = (f'runtimes/{self}"', f"/{runtime.id}/runtime-endpoint/{runtime.endpoint}:")
        return any(name in resource for name in names)
