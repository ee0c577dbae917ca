"""Turns become one case. Each turn keeps its own expectations."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from pytest_uaef.errors import DatasetError, first_problem
from pytest_uaef.models import AgentTrace, Case, Expectation, Message, as_text
from pytest_uaef.models.case import AFTER_THE_TURNS


class Entry(NamedTuple):
    """A case, where it stands, and the ids that its row stated."""

    place: str
    case: Case
    id: str | None = None
    session_id: str | None = None
    turn_id: str | None = None


def join_sessions(entries: Iterable[Entry]) -> Iterator[Entry]:
    """A conversation stands where its first row does. A row with no session stands alone."""
    groups: dict[int | str, list[Entry]] = {}
    for number, entry in enumerate(entries):
        groups.setdefault(entry.session_id or number, []).append(entry)
    for key, group in groups.items():
        first = group[0]
        if isinstance(key, int):
            yield first
            continue
        name = first.id if first.id and all(turn.id == first.id for turn in group) else key
        whole: dict[str, Any] = {"id": name, "metadata": {"session_id": key}}
        if len(group) == 1:
            whole["metadata"] |= first.case.metadata
            yield Entry(first.place, first.case.model_copy(update=whole))
        else:
            try:
                case = Case(**join_turns(_in_order(group), whole))
            except ValidationError as error:
                raise DatasetError(
                    f"{first.place}, session {key!r}: {first_problem(error)}."
                ) from None
            yield Entry(first.place, case)


def _in_order(turns: list[Entry]) -> list[Entry]:
    if all(turn.turn_id is None for turn in turns):
        return turns
    by_position: dict[tuple[Any, ...], Entry] = {}
    for turn in turns:
        if turn.turn_id is None:
            raise DatasetError(
                f"{turn.place}, column 'turn_id': blank, unlike in other rows of session "
                f"{turn.session_id!r}. Number all of its turns, or none."
            )
        earlier = by_position.setdefault(_position(turn.turn_id), turn)
        if earlier is not turn:
            raise DatasetError(
                f"{turn.place}, column 'turn_id': turn {turn.turn_id} of session "
                f"{turn.session_id!r} is also at {earlier.place}. Give each turn its own number."
            )
    # Random ids, such as UUIDs, say nothing about the order.
    if len({position[::2] for position in by_position}) > 1:
        return turns
    return [by_position[position] for position in sorted(by_position)]


def _position(turn_id: str) -> tuple[Any, ...]:
    """Text and numbers in turn, so that t2 comes before t10."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", turn_id.casefold())
    return tuple(float(part) if index % 2 else part for index, part in enumerate(parts))


def join_turns(entries: list[Entry], whole: dict[str, Any]) -> dict[str, Any]:
    """The fields of a conversation, given those stated for the `whole` of it.

    A single turn becomes a plain case, unless it and the whole state the same expectation.
    """
    for entry in entries:
        if entry.case.turns:
            raise DatasetError(f"{entry.place}: a turn has turns of its own. Flatten them.")
    turns = [entry.case for entry in entries]
    shared = {
        key: value
        for key, value in turns[0].metadata.items()
        if all(key in turn.metadata and turn.metadata[key] == value for turn in turns)
    }
    tags = [*whole.get("tags", ()), *(tag for turn in turns for tag in turn.tags)]
    fields = whole | {"tags": list(dict.fromkeys(tags)), "metadata": shared | whole["metadata"]}
    fields.setdefault("trace", _joined_trace(entries))
    own = {
        name: value
        for name in ("input", "tool_stubs", *Expectation.model_fields)
        if (value := getattr(turns[0], name)) is not None
    }
    if len(turns) == 1 and own.keys().isdisjoint(whole):
        return fields | own
    # Rows of a session have no other place for these than the last.
    for name in AFTER_THE_TURNS:
        if name not in whole and (value := getattr(turns[-1], name)) is not None:
            fields[name], turns[-1] = value, turns[-1].model_copy(update={name: None})
    return fields | {"turns": [turn.model_copy(update={"trace": None}) for turn in turns]}


def _joined_trace(entries: list[Entry]) -> Any:
    recorded = [entry for entry in entries if entry.case.trace is not None]
    if not recorded:
        return None
    if len(entries) > 1 and all(isinstance(entry.case.trace, AgentTrace) for entry in recorded):
        return _joined_replies([entry.case for entry in entries])
    for entry in recorded[1:]:
        if entry.case.trace != recorded[0].case.trace:
            raise DatasetError(
                f"{entry.place}, column 'trace': it differs from that at {recorded[0].place}. "
                "Give one trace that holds the whole conversation."
            )
    return recorded[0].case.trace


def _joined_replies(turns: list[Case]) -> AgentTrace:
    traces = [
        turn.trace or AgentTrace(messages=[Message(role="user", content=as_text(turn.input))])
        for turn in turns
    ]
    known = [trace.tool_calls for trace in traces if trace.tool_calls is not None]
    return AgentTrace(
        messages=[message for trace in traces for message in trace.messages],
        tool_calls=[call for calls in known for call in calls] if known else None,
        final_answer=traces[-1].final_answer,
        model=traces[-1].model,
    )
