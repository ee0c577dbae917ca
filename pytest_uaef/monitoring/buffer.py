"""Deciding when a conversation that arrives in parts is ready, and handing it over once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import Field

from pytest_uaef.adapters import AdapterSpec, to_trace
from pytest_uaef.adapters.bodies import as_one
from pytest_uaef.errors import TraceError, UaefError, describe_exception
from pytest_uaef.models import AgentTrace, Message, Model, Usage, digest, to_plain
from pytest_uaef.models.trace import total_of
from pytest_uaef.privacy import Redactor, redact_id

# A conversation that never pauses is scored in stretches of about this many seconds.
LONGEST_STRETCH = 3600
_REMEMBERED_HISTORIES = 5000


@dataclass
class Unit:
    """What is consumed at once: a record, or the spans of a request. `arrived` is a Unix time."""

    id: str
    place: str
    arrived: float
    parts: list[Any] = field(default_factory=list)
    problem: str | None = None
    lacks_root: bool = False


class Group(NamedTuple):
    """The units of one conversation. If it `may_be_incomplete`, unreadable may mean unfinished.

    Records may repeat the history so far. `scope` is where, without a session id, they would.
    Spans have none.
    """

    units: list[Unit]
    may_be_incomplete: bool
    scope: str | None = None


class Arrival(NamedTuple):
    """The new turns of a conversation, or else the `problem`. Its `id` survives a restart."""

    id: str
    place: str
    arrived: float
    trace: AgentTrace | None = None
    problem: str | None = None


class Progress(Model):
    """`done` has the time when a unit was last met, and `open` its size and its last growth.

    `histories` maps the digest of each redacted conversation to that of its scope and its roles.
    """

    done: dict[str, float] = Field(default_factory=dict)
    open: dict[str, tuple[int, float]] = Field(default_factory=dict)
    histories: dict[str, str | None] = Field(default_factory=dict)


class Timeouts(NamedTuple):
    """Seconds of quiet that end a conversation, and the further ones that a broken one gets."""

    settle: float
    late: float


class ConversationBuffer:
    """One pass over what a source holds. `progress` may be saved after any arrival.

    `waiting` counts the conversations that were not ready.
    """

    def __init__(
        self,
        progress: Progress,
        timeouts: Timeouts,
        adapter: AdapterSpec,
        now: float,
        pii_patterns: Mapping[str, str] | None = None,
    ) -> None:
        self.timeouts, self.adapter, self.now = timeouts, adapter, now
        self.waiting = 0
        self._progress = progress
        self._patterns = pii_patterns
        self._held: set[str] = set()
        self._outlines = set(progress.histories.values())

    def redacted(self, value: Any) -> Any:
        """Redact even with `keep_pii`, so that changing that setting changes no digest."""
        return Redactor(self._patterns).redact(to_plain(value))

    def redacted_id(self, text: str) -> str:
        return redact_id(text, self._patterns)

    def is_done(self, unit_id: str) -> bool:
        if done := unit_id in self._progress.done:
            self._progress.done[unit_id] = self.now
        return done

    def dismiss(self, unit_ids: Iterable[str]) -> None:
        for unit_id in unit_ids:
            self._progress.done[unit_id] = self.now
            self._progress.open.pop(unit_id, None)

    def forget(self, unit_id: str) -> bool:
        """Drop a unit's id, and tell whether it was done."""
        return self._progress.done.pop(unit_id, None) is not None

    def hold(self, units: Iterable[Unit]) -> None:
        self._held.update(unit.id for unit in units)

    def is_overdue(self, units: list[Unit]) -> bool:
        return self._quiet(units) >= sum(self.timeouts)

    def offer(self, groups: Iterable[Group]) -> Iterator[Arrival]:
        for group in groups:
            units = self._settled(group.units)
            arrival = self._arrival(units, group) if units else None
            if arrival is None or len(units) < len(group.units):
                self.waiting += 1
                self.hold(group.units)
            if arrival:
                self.dismiss(unit.id for unit in units)
                yield arrival

    def tidy(self) -> None:
        """After a whole pass, forget what the source no longer shows."""
        progress, oldest = self._progress, self.now - self.timeouts.late
        progress.done = {key: met for key, met in progress.done.items() if met >= oldest}
        progress.open = {key: state for key, state in progress.open.items() if key in self._held}
        progress.histories = dict(list(progress.histories.items())[-_REMEMBERED_HISTORIES:])

    def _quiet(self, units: list[Unit]) -> float:
        return self.now - max(map(self._last_growth, units))

    def _last_growth(self, unit: Unit) -> float:
        # A file's time is that of its newest line, so a unit keeps the time it was first met with.
        known = self._progress.open.get(unit.id)
        if known is None or known[0] != len(unit.parts):
            known = self._progress.open[unit.id] = (len(unit.parts), min(unit.arrived, self.now))
        return known[1]

    def _settled(self, units: list[Unit]) -> list[Unit]:
        ages = [self.now - self._last_growth(unit) for unit in units]
        settle = self.timeouts.settle
        if min(ages) >= settle or max(ages) >= settle + LONGEST_STRETCH:
            return [unit for unit, age in zip(units, ages, strict=True) if age >= settle]
        return []

    def _arrival(self, units: list[Unit], group: Group) -> Arrival | None:
        overdue = self.is_overdue(units)
        arrival = Arrival(units[0].id, units[0].place, self.now - self._quiet(units))
        try:
            trace = self._read(units)
        except Exception as error:  # A user's adapter may raise anything.
            problem = str(error) if isinstance(error, UaefError) else describe_exception(error)
            return (
                arrival._replace(problem=problem)
                if overdue or not group.may_be_incomplete
                else None
            )
        if not (overdue or _is_finished(trace, group._replace(units=units))):
            return None
        if group.scope is not None:
            trace = self._without_known_turns(trace, trace.session_id or group.scope)
        return arrival._replace(trace=trace)

    def _read(self, units: list[Unit]) -> AgentTrace:
        for unit in units:
            if unit.problem:
                raise TraceError(unit.problem)
        return to_trace(as_one([part for unit in units for part in unit.parts]), self.adapter)

    def _without_known_turns(self, trace: AgentTrace, scope: str) -> AgentTrace:
        turns, histories = trace.turns, self._progress.histories
        stored_scope = self.redacted_id(scope)
        said: list[Message] = []
        known, unredacted, outline = 0, scope, ""

        def history() -> str:
            # Tool calls and metadata may hold the label that gives a value in the text away.
            texts = self.redacted([[m.content for m in said], said, trace.metadata])[0]
            return digest([outline, texts], length=12)

        for count, turn in enumerate(turns, start=1):
            said += turn.messages
            # Redacting is slow, so only a history whose outline is known is looked up.
            outline = digest([stored_scope, [m.role for m in said]], length=12)
            # An older state may hold this digest. It is never stored.
            unredacted = digest([unredacted, [(m.role, m.content) for m in turn.messages]], 12)
            if count < len(turns) and (
                unredacted in histories or (outline in self._outlines and history() in histories)
            ):
                known = count
        histories[history()] = outline
        self._outlines.add(outline)
        return _only(turns[known:], trace) if known else trace


def _is_finished(trace: AgentTrace, group: Group) -> bool:
    # A span is written when it ends, so the outermost comes last.
    if any(unit.lacks_root for unit in group.units):
        return False
    if trace.error is not None:
        return True
    if group.scope is not None:
        return not trace.messages or trace.final_answer is not None
    return trace.shows_whole(len(group.units))


def _only(turns: list[AgentTrace], whole: AgentTrace) -> AgentTrace:
    """A conversation cut to its last turns. What the turns do not tell is unknown."""
    said = [message for turn in turns for message in turn.messages]
    prompts = [m for m in whole.messages[: -len(said)] if m.role == "system"]
    update = {name: total_of(turns, name) for name in ("tool_calls", *Usage.model_fields)} | {
        "messages": prompts + said,
        "turn_usage": whole.turn_usage and whole.turn_usage[-len(turns) :],
        "handoffs": None,
        "timestamp": said[0].timestamp,
    }
    return whole.model_copy(update=update)
