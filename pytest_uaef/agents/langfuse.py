"""Traces that Langfuse keeps, through its public API."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote, urlencode

from pytest_uaef._util.urls import basic, check_url, shown
from pytest_uaef.adapters import AdapterSpec, to_trace
from pytest_uaef.agents.exchange import exchange, request
from pytest_uaef.agents.replies import as_reply
from pytest_uaef.errors import ConfigError, TraceError
from pytest_uaef.models import AgentTrace

_CLOUD = "https://cloud.langfuse.com"
_FIELDS = "core,basic,time,io,metadata,model,usage,metrics"
_PAGE_SIZE = 100


class _NotFoundError(TraceError):
    pass


def fetch_langfuse_trace(
    trace_id: str | None = None,
    *,
    session_id: str | None = None,
    host: str | None = None,
    public_key: str | None = None,
    secret_key: str | None = None,
    timeout: float = 60,
    adapter: AdapterSpec = None,
) -> AgentTrace:
    """One trace, or all the traces of a session as one conversation.

    The keys default to LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY, and the host to
    LANGFUSE_BASE_URL, LANGFUSE_HOST or Langfuse's cloud. What is not found is a `TraceError`.
    """
    if bool(trace_id) == bool(session_id):
        raise ConfigError("Give either a Langfuse trace's id or a session's.")
    public_key = public_key or os.environ.get("LANGFUSE_PUBLIC_KEY")
    secret_key = secret_key or os.environ.get("LANGFUSE_SECRET_KEY")
    if not (public_key and secret_key):
        raise ConfigError("Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY to read from Langfuse.")
    host = host or os.environ.get("LANGFUSE_BASE_URL") or os.environ.get("LANGFUSE_HOST") or _CLOUD
    check_url(host, "Langfuse's host")
    api = _Api(host.rstrip("/"), public_key, secret_key, timeout)
    try:
        found = api.observations(trace_id, session_id)
    except _NotFoundError:
        # Servers that lack the second version of the API give whole traces.
        found = api.traces(trace_id, session_id)
    if not found:
        wanted = f"trace {trace_id!r}" if trace_id else f"session {session_id!r}"
        raise TraceError(
            f"{shown(host)} has no {wanted} for these keys. Check the id and the project; a new "
            "trace takes a moment to arrive."
        )
    return to_trace(found, adapter)


class _Api:
    def __init__(self, host: str, public_key: str, secret_key: str, timeout: float) -> None:
        self._host, self._timeout = host, timeout
        self._headers = {"Authorization": basic(public_key, secret_key)}
        self._secrets = [secret_key, *self._headers.values()]

    def observations(self, trace_id: str | None, session_id: str | None) -> Any:
        # Only some of a trace's observations may carry its session.
        listed = () if trace_id else self._by_cursor(sessionId=session_id, fields="core,basic")
        ids = [trace_id] if trace_id else dict.fromkeys(row["traceId"] for row in listed)
        rows = [row for each in ids for row in self._by_cursor(traceId=each, fields=_FIELDS)]
        return rows and {"data": rows, "meta": {}}

    def traces(self, trace_id: str | None, session_id: str | None) -> Any:
        ids = [trace_id] if trace_id else [row["id"] for row in self._by_page(session_id)]
        try:
            traces = [self._get(f"traces/{quote(each, safe='')}") for each in dict.fromkeys(ids)]
        except _NotFoundError:
            return None
        return traces[0] if len(traces) == 1 else traces

    def _by_cursor(self, **query: Any) -> Iterator[dict[str, Any]]:
        seen = set()
        while True:
            page = self._get("v2/observations", limit=_PAGE_SIZE, **query)
            yield from page["data"]
            query["cursor"] = (page.get("meta") or {}).get("cursor")
            if not query["cursor"]:
                return
            if query["cursor"] in seen:
                raise TraceError(f"{shown(self._host)} gives the same page again and again.")
            seen.add(query["cursor"])

    def _by_page(self, session_id: str | None) -> Iterator[dict[str, Any]]:
        query = {"sessionId": session_id, "limit": _PAGE_SIZE, "orderBy": "timestamp.asc"}
        for number in count(1):
            page = self._get("traces", page=number, **query)
            yield from page["data"]
            if number >= (page.get("meta") or {}).get("totalPages", 0):
                return

    def _get(self, path: str, **query: Any) -> dict[str, Any]:
        url = f"{self._host}/api/public/{path}?{urlencode(query)}".removesuffix("?")
        result = exchange(
            lambda: request(url, self._headers, None, self._timeout, self._secrets),
            self._timeout,
            retry_on=(429, 502, 503),
        )
        reply = as_reply(result, shown(url))
        if reply.error:
            kind = _NotFoundError if result.status == 404 else TraceError
            raise kind(f"Cannot read from Langfuse: {reply.error}")
        if not (isinstance(reply.data, dict) and reply.data.keys() & {"data", "observations"}):
            raise TraceError(f"{shown(url)} does not answer as Langfuse does. Check the host.")
        return reply.data
