"""The stubs of the cases that are running, and which of them answers a call."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from pytest_uaef.errors import ConfigError, ToolStubError
from pytest_uaef.models import ToolCall
from pytest_uaef.models.stubs import ToolStub, ToolStubs

__tracebackhide__ = True

# It gives the result of one call, or raises ToolStubError.
Answer = Callable[[], Any]


class CaseStubs:
    """One conversation's stubs, and how far it has come in each list."""

    def __init__(self, case_id: str, stubs: ToolStubs) -> None:
        self.case_id, self.answers = case_id, stubs or {}
        # The names under which a tool was found, for those that may be offered under another.
        self.names_of: dict[Hashable, list[str]] = {}
        self.stray_call: str | None = None
        self.has_failed = False
        self._calls: Counter[str] = Counter()
        self._counting = threading.Lock()

    def call(self, name: str, /, *_: Any, **__: Any) -> Any:
        with self._counting:
            self._calls[name] += 1
            stub = self.answers[name][: self._calls[name]][-1]
        return _given(stub)

    def as_functions(self) -> dict[str, Callable[..., Any]]:
        return {name: partial(self.call, name) for name in self.answers}

    def refusal(self, reason: str, name: str | None = None) -> ConfigError:
        names = ", ".join(map(repr, [name] if name else self.answers))
        return ConfigError(f"Cannot stub {names} for the case {self.case_id!r}: {reason}.")

    def stubbed_name(self, name: str, tool: Hashable) -> str | None:
        known = self.names_of.get(tool, [])
        names = [name] if name in known else [*known, name]
        return next((each for each in names if each in self.answers), None)


def _given(stub: ToolStub) -> Any:
    if stub.error is not None:
        raise ToolStubError(stub.error)
    return deepcopy(stub.result)


_current: ContextVar[CaseStubs | None] = ContextVar("uaef_stubs", default=None)
_declined: ContextVar[tuple[Sequence[ToolCall], str]] = ContextVar(
    "uaef_declined", default=((), "")
)
_running: set[CaseStubs] = set()
# Threads that began during a case with stubs and outlived it. They have no context to tell by.
_left_running: WeakKeyDictionary[threading.Thread, CaseStubs] = WeakKeyDictionary()


def current_stubs() -> CaseStubs:
    return _current.get() or CaseStubs("", None)


@contextmanager
def running(stubs: CaseStubs) -> Iterator[None]:
    token = _current.set(stubs)
    _running.add(stubs)
    earlier = threading.enumerate() if stubs.answers else None
    try:
        yield
    except BaseException as error:
        stubs.has_failed = True
        if not (stubs.stray_call and isinstance(error, Exception)):
            raise
    finally:
        if earlier is not None:
            begun = {*threading.enumerate()}.difference(earlier)
            # Pools and event loops name their threads, which go on to serve others.
            _left_running.update({t: stubs for t in begun if t.name.startswith("Thread-")})
        _running.discard(stubs)
        _current.reset(token)
    # The framework may have wrapped the refusal, or taken it for a failed call and gone on.
    if stubs.stray_call:
        raise _stray(stubs.stray_call)


@contextmanager
def declining(calls: Sequence[ToolCall], reason: str) -> Iterator[None]:
    """Keep these calls from their tools, whatever the agent's code makes of the answer."""
    token = _declined.set((calls, reason))
    try:
        yield
    finally:
        _declined.reset(token)


def answer_for(name: str, call_id: str | None = None, tool: Hashable = None) -> Answer | None:
    """What stands in for this call. With None, the real tool runs."""
    calls, reason = _declined.get()
    if any(call.name == name and call_id in (None, call.id) for call in calls):
        return partial(_given, ToolStub(error=reason))
    own = _current.get()
    if own and (stubbed := own.stubbed_name(name, tool)) and own in _running:
        return partial(own.call, stubbed)
    if own in _running:
        return None
    # The caller has lost its context, or has that of a case that is over.
    own = own or _left_running.get(threading.current_thread())
    cases = [each for each in (own, *_running.copy()) if each and each.stubbed_name(name, tool)]
    # What a case that timed out has left running is no fault of the others.
    blamed = [] if own and own.has_failed else cases
    return partial(_refuse, name, blamed) if cases else None


def _refuse(name: str, cases: list[CaseStubs]) -> None:
    for case in cases:
        case.stray_call = name
    raise _stray(name)


def _stray(name: str) -> ConfigError:
    return ConfigError(
        f"The stubbed tool {name!r} was called from a thread or task that belongs to no running "
        "case, so the call was refused. Start it with contextvars.copy_context().run."
    )
