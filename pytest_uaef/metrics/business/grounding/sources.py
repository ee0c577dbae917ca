"""The numbers that a run was given or fetched. Text is read only as far as a figure needs."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice, tee
from typing import Any

from pytest_uaef._util.caching import cached_property
from pytest_uaef.metrics.business.arithmetic import leaves
from pytest_uaef.metrics.business.decision import Decision, result_of
from pytest_uaef.metrics.business.grounding.number_parser import Figure, figures_in, normalised
from pytest_uaef.metrics.business.grounding.sign_and_date import speaks_of_less, words_of
from pytest_uaef.metrics.business.values import as_number
from pytest_uaef.metrics.matching.arguments import fits_any
from pytest_uaef.models import AgentTrace, ToolCall, to_plain

# A number with its key, which is empty for one in a text.
Keyed = tuple[str, Decimal]

# The key of the digits in a name or a date. They are no source for an amount.
_LABEL = "#"
_SHORT_TEXT = 100


class Numbers:
    """Their sizes, without signs. It takes no more of `values` than twice what it needs."""

    def __init__(self, values: Iterable[Decimal] = ()) -> None:
        self._sorted: list[Decimal] = []
        self._unread = map(abs, values)

    def add(self, value: Decimal) -> None:
        insort(self._sorted, abs(value))

    def give(self, figure: Figure) -> bool:
        ranges = [reading.range() for reading in figure.readings]
        while not any(self._has(*each) for each in ranges):
            if not (more := list(islice(self._unread, len(self._sorted) + 1))):
                return False
            self._sorted = sorted(self._sorted + more)
        return True

    def _has(self, low: Decimal, high: Decimal) -> bool:
        at = bisect_left(self._sorted, low)
        return at < len(self._sorted) and self._sorted[at] <= high


class Sources:
    """The latest are read first, as an answer most often draws on them."""

    def __init__(self, decision: Decision, allow: Sequence[float], distrust: Sequence[str]) -> None:
        trace, agents = decision.trace, agents_of(decision.trace)
        told = [m.content for m in trace.messages if m.role in ("user", "system")]
        documents = [part.context_documents for part in decision.truth.parts]
        self._results = [
            (call, result_of(call))
            for call in trace.tool_calls or ()
            if call.error is None and call.name not in agents and not fits_any(call.name, distrust)
        ]
        given, again = tee(_numbers_in([list(allow), decision.parameters, told[::-1], documents]))
        fetched = (returned_by(*each) for each in reversed(self._results))
        implied = (("", value) for _, result in self._results for value in _implied(result))
        known, labels = tee(chain(again, chain.from_iterable(fetched), implied))
        self._given = Numbers(value for _, value in given)
        self._known = Numbers(value for key, value in known if key != _LABEL)
        self._labels = Numbers(value for key, value in labels if key == _LABEL)

    @cached_property
    def fields(self) -> dict[str, list[Decimal]]:
        """The numbers that the tools returned under each key."""
        found = defaultdict(list)
        for call, result in self._results:
            for key, value in returned_by(call, result, in_text=False):
                found[key].append(value)
        return found

    @cached_property
    def _by_sign(self) -> dict[str, dict[int, Numbers]]:
        """Each field's numbers under -1 and 1. A zero is under both."""
        return {
            key: {sign: Numbers([v for v in values if v * sign >= 0]) for sign in (-1, 1)}
            for key, values in self.fields.items()
        }

    def give(self, figure: Figure, field: str = "") -> bool:
        # A forecast that happens to equal the warehouse's capacity is still invented.
        if field and field in self.fields:
            return any(each.give(figure) for each in (*self._by_sign[field].values(), self._given))
        return self._known.give(figure) or (figure.kind != "amount" and self._labels.give(figure))

    def contradict(self, figure: Figure, sign: int, said: str) -> bool:
        """Whether the tools' fields that `said` names give the figure only with the other sign."""
        if not sign or speaks_of_less(words := words_of(said)):
            return False
        named = [
            sides
            for key, sides in self._by_sign.items()
            if words_of(key) and words_of(key) <= words
        ]
        opposite, same = (any(sides[s].give(figure) for sides in named) for s in (-sign, sign))
        return opposite and not same


def agents_of(trace: AgentTrace) -> set[str | None]:
    """What a sub-agent returns is a model's word, and so is no source."""
    speakers = [*trace.messages, *(trace.tool_calls or ())]
    return {each.agent for each in speakers} | {each.to_agent for each in trace.handoffs or ()}


def returned_by(call: ToolCall, result: Any, *, in_text: bool = True) -> Iterator[Keyed]:
    """The numbers in a result, other than those that only echo the call's arguments."""
    arguments = _numbers_in(to_plain(call.arguments or {}), in_text)
    sent = {(key, abs(value)) for key, value in arguments}
    sent |= {(kind, value) for _, value in sent for kind in ("", _LABEL)}
    return ((key, n) for key, n in _numbers_in(result, in_text) if (key, abs(n)) not in sent)


def _numbers_in(data: Any, in_text: bool = True) -> Iterator[Keyed]:
    for key, value in leaves(data):
        if (number := as_number(value)) is not None:
            yield key, number
        elif in_text and isinstance(value, str):
            yield from (_read_short if len(value) <= _SHORT_TEXT else _read_long)(value)


def _read(text: str) -> list[Keyed]:
    return [
        (_LABEL if figure.kind == "label" else "", reading.value)
        for figure in figures_in(normalised(text), loosely=True)
        for reading in figure.readings
    ]


# Codes and dates recur, and so does a system prompt. Few long texts are kept, to bound memory.
_read_short, _read_long = lru_cache(4096)(_read), lru_cache(16)(_read)


def _implied(data: Any) -> Iterator[Decimal]:
    """The lengths of lists, and keys that are numbers, as in a table of rates by term."""
    if isinstance(data, list):
        yield Decimal(len(data))
    elif isinstance(data, dict):
        yield from (number for number in map(as_number, data) if number is not None)
    if isinstance(data, list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _implied(item)
