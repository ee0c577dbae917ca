"""The spans and log records that AgentCore Observability keeps in CloudWatch Logs."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from time import monotonic, sleep
from typing import Any, NamedTuple

from pytest_uaef._util import aws
from pytest_uaef.adapters import AdapterSpec, to_trace
from pytest_uaef.errors import ConfigError, TraceError
from pytest_uaef.models import AgentTrace

WAIT_SECONDS = 300.0
POLL_SECONDS = 5.0

_SPANS_GROUP = "aws/spans"
# After this long, all of a record's neighbours have arrived.
_INGESTION = timedelta(minutes=10)
# A record without a session id may be as much older than its trace's others as a stream may last.
_LONGEST_CALL = timedelta(hours=1)
# A filter pattern holds 1,024 characters.
_IDS_PER_PATTERN = 25
_RUNTIME = re.compile(
    r"(?P<arn>(?P<prefix>arn:aws[a-z-]*:bedrock-agentcore:(?P<region>[a-z0-9-]+):\d{12}:runtime/)?"
    r"(?P<id>[\w-]+))(?:/runtime-endpoint/(?P<endpoint>\w+)(?::\w+)?)?",
    re.ASCII,
)


class Runtime(NamedTuple):
    id: str
    endpoint: str
    region: str | None
    arn: str | None

    @classmethod
    def named(cls, name: str, qualifier: str | None = None, region: str | None = None) -> "Runtime":
        """From the ARN of a runtime or of one of its endpoints, or from a runtime's id."""
        found = _RUNTIME.fullmatch(name) if isinstance(name, str) else None
        if found is None:
            raise ConfigError(
                f"{name!r} is no AgentCore runtime. Its ARN looks like "
                "arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/NAME-ID."
            )
        endpoint = qualifier or found["endpoint"] or "DEFAULT"
        return cls(
            found["id"], endpoint, found["region"] or region, found["prefix"] and found["arn"]
        )


class Record(NamedTuple):
    """A span or a log record of OpenTelemetry, with its log group and its time there."""

    group: str
    time: datetime
    data: dict[str, Any]

    @property
    def trace_id(self) -> str:
        return str(self.data["traceId"])

    @property
    def session_id(self) -> Any:
        attributes = self.data.get("attributes")
        return attributes.get("session.id") if isinstance(attributes, dict) else None


class Logs:
    """A runtime's two log groups. Spans are in either, and their content may be apart from them."""

    def __init__(self, runtime: Runtime) -> None:
        self.own_group = f"/aws/bedrock-agentcore/runtimes/{runtime.id}-{runtime.endpoint}"
        self._groups = [_SPANS_GROUP, self.own_group]
        self._client = aws.shared_client("logs", runtime.region, 60, attempts=8)

    def __str__(self) -> str:
        return f"the log groups {' and '.join(self._groups)} ({self._client.meta.region_name})"

    def records(
        self,
        since: datetime,
        until: datetime | None = None,
        pattern: str | None = None,
        *,
        own_first: bool = False,
    ) -> Iterator[Record]:
        """All the records in a time window, group by group. `aws/spans` has every runtime's.

        Either group may be missing. With `own_first`, the runtime's own must exist, and leads.
        """
        from botocore.exceptions import BotoCoreError, ClientError

        query: dict[str, Any] = {"startTime": max(int(since.timestamp() * 1000), 0)}
        query |= {"endTime": int(until.timestamp() * 1000)} if until else {}
        query |= {"filterPattern": pattern} if pattern else {}
        pages, missing = self._client.get_paginator("filter_log_events"), 0
        for group in reversed(self._groups) if own_first else self._groups:
            try:
                for page in pages.paginate(logGroupName=group, **query):
                    yield from filter(None, (_record(group, e) for e in page.get("events", ())))
            except self._client.exceptions.ResourceNotFoundException:
                if own_first and group == self.own_group:
                    hint = "Check the runtime, its endpoint and the region."
                    raise TraceError(f"The log group {group} does not exist. {hint}") from None
                missing += 1
            except (BotoCoreError, ClientError) as error:
                raise TraceError(f"Cannot read the log group {group}: {error}") from None
        if missing == len(self._groups):
            raise TraceError(
                f"Neither of {self} exists. Check the runtime and its endpoint, and turn on "
                "Transaction Search in CloudWatch."
            )

    def session(self, session_id: str, since: datetime) -> list[Record]:
        """The session's records, and those of its traces that name no session."""
        # Patterns only narrow the search. They get no character that has a meaning in them.
        term = max(re.findall(r"[\w.:-]+", session_id, re.ASCII), key=len, default="")
        matching = self.records(since, pattern=term and f'"{term}"')
        named = [record for record in matching if record.session_id == session_id]
        if not named:
            return []
        traces = {record.trace_id for record in named}
        ids, start = sorted(traces), max(since, min(r.time for r in named) - _LONGEST_CALL)
        found = {_identity(record): record for record in named}
        for first in range(0, len(ids), _IDS_PER_PATTERN):
            pattern = " ".join(f'?"{each}"' for each in ids[first : first + _IDS_PER_PATTERN])
            for record in self.records(start, pattern=pattern):
                if record.trace_id in traces and record.session_id is None:
                    found[_identity(record)] = record
        return list(found.values())


def _record(group: str, event: dict[str, Any]) -> Record | None:
    """None for the rest of what a runtime logs, such as its standard output."""
    try:
        data = json.loads(event["message"])
    except (ValueError, RecursionError):
        return None
    if not (isinstance(data, dict) and str(data.get("traceId", "")).isalnum() and "spanId" in data):
        return None
    return Record(group, datetime.fromtimestamp(event["timestamp"] / 1000, UTC), data)


def _identity(record: Record) -> str:
    return json.dumps(record.data, sort_keys=True)


def fetch_agentcore_trace(
    session_id: str,
    *,
    runtime: str,
    qualifier: str | None = None,
    region: str | None = None,
    since: datetime | timedelta = timedelta(days=7),
    wait: float = WAIT_SECONDS,
    poll: float = POLL_SECONDS,
    adapter: AdapterSpec = None,
) -> AgentTrace:
    """One session of a runtime, given by its ARN or id, as one trace.

    `since` is when to start looking, or how far back. The records of a recent session are read
    every `poll` seconds until they are whole and stop growing, for at most `wait` seconds. With
    `wait=0` they are read once. A session that is not found is a `TraceError`.
    """
    if not (isinstance(session_id, str) and session_id):
        raise ConfigError(f"The session id must be text, not {session_id!r}.")
    start = datetime.now(UTC) - since if isinstance(since, timedelta) else since.astimezone(UTC)
    logs = Logs(Runtime.named(runtime, qualifier, region))
    return session_trace(logs, session_id, start, wait, poll, adapter=adapter)


def session_trace(
    logs: Logs,
    session_id: str,
    since: datetime,
    wait: float,
    poll: float,
    *,
    turns: int = 1,
    adapter: AdapterSpec = None,
) -> AgentTrace:
    """Poll until the session's records stop growing and show `turns` finished turns."""
    deadline, count = monotonic() + wait, None
    while True:
        records = logs.session(session_id, since)
        steady, count = count == len(records), len(records)
        old = bool(records) and max(r.time for r in records) < datetime.now(UTC) - _INGESTION
        last = old or monotonic() >= deadline
        if records and (steady or last):
            try:
                trace = to_trace([record.data for record in records], adapter)
            except TraceError as error:
                if last:
                    raise TraceError(f"The session {session_id!r} in {logs}: {error}") from None
            else:
                if old or wait <= 0 or (steady and (last or _is_whole(trace, turns))):
                    return trace
        if last:
            found = "was still arriving in" if records else "has no spans in"
            raise TraceError(
                f"After {wait:g} s, the session {session_id!r} {found} {logs} since "
                f"{since:%Y-%m-%d %H:%M} UTC. Spans need Transaction Search and an instrumented "
                "agent, and can take minutes to arrive."
            )
        sleep(max(min(poll, deadline - monotonic()), 0))


def _is_whole(trace: AgentTrace, turns: int) -> bool:
    ended = trace.final_answer is not None and trace.shows_whole(turns)
    return ended or (trace.error is not None and trace.shows_whole(0))
