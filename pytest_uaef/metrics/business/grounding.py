"""Tracing each figure that the agent states to where it came from."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from pytest_uaef.metrics.arguments import fits_any
from pytest_uaef.metrics.business.arithmetic import formula_fault, leaves, prose_of
from pytest_uaef.metrics.business.decision import Decision, result_of
from pytest_uaef.metrics.business.equations import equations_in
from pytest_uaef.metrics.business.expressions import parsed
from pytest_uaef.metrics.business.figures import (
    Figure,
    Reading,
    figures_in,
    normalised,
)
from pytest_uaef.metrics.business.rationale import objects_in
from pytest_uaef.metrics.business.values import CLOSE, as_number, last_place, shown
from pytest_uaef.models import AgentTrace, ToolCall, to_plain
from pytest_uaef.privacy import find_pii

# A share becomes a percentage, or a change a factor, with no source for these.
_FREE_OPERANDS = {1, 100}
# Sums in the order of their use need one pass, and each step against that order another.
_MOST_PASSES = 20
# The key of the digits in a name or a date. They are no source for an amount.
_LABEL = "#"


class Sources:
    """Known numbers, without their signs."""

    def __init__(self, values: Iterable[Decimal] = ()) -> None:
        self._sorted = sorted({abs(value) for value in values})

    def add(self, value: Decimal) -> None:
        insort(self._sorted, abs(value))

    def give(self, figure: Figure) -> bool:
        for low, high in (reading.range() for reading in figure.readings):
            at = bisect_left(self._sorted, low)
            if at < len(self._sorted) and self._sorted[at] <= high:
                return True
        return False


class Claim(NamedTuple):
    """A figure of the answer's prose, or one under a `key` of the rationale, in its `text`."""

    figure: Figure
    key: str = ""
    is_field: bool = False
    text: str = ""


def as_figure(value: Decimal) -> Figure:
    """A field is held closer than prose: a factor of 1.3 is not one of 1.25."""
    unit = min(last_place(value.normalize()), 2 * CLOSE * abs(value))
    return Figure(shown(value), [Reading(abs(value), unit)])


def numbers_in(data: Any) -> Iterator[tuple[str, Decimal]]:
    """Every number that the data may be read to hold, with its key."""
    for key, value in leaves(data):
        if (number := as_number(value)) is not None:
            yield key, number
        elif isinstance(value, str):
            for figure in figures_in(normalised(value), loosely=True):
                kind = _LABEL if figure.kind == "label" else ""
                yield from ((kind, reading.value) for reading in figure.readings)


def _implied(data: Any) -> Iterator[Decimal]:
    """The lengths of lists, and keys that are numbers, as in a table of rates by term."""
    if isinstance(data, list):
        yield Decimal(len(data))
    elif isinstance(data, dict):
        yield from (number for number in map(as_number, data) if number is not None)
    if isinstance(data, list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _implied(item)


def agents_of(trace: AgentTrace) -> set[str | None]:
    """What a sub-agent returns is a model's word, and so is no source."""
    speakers = [*trace.messages, *(trace.tool_calls or ())]
    return {each.agent for each in speakers} | {each.to_agent for each in trace.handoffs or ()}


def returned_by(call: ToolCall) -> list[tuple[str, Decimal]]:
    """The numbers in a result, other than those that only echo the call's arguments."""
    sent = set(numbers_in(to_plain(call.arguments or {})))
    sent |= {(kind, value) for _, value in sent for kind in ("", _LABEL)}
    return [each for each in numbers_in(result_of(call)) if each not in sent]


class Grounding:
    """`unsupported` are those of the `claims` that have no source, the root causes first."""

    def __init__(
        self,
        decision: Decision,
        of: str = "both",
        allow: Sequence[float] = (),
        distrust: Sequence[str] = (),
    ) -> None:
        self._decision = decision
        trace, agents = decision.trace, agents_of(decision.trace)
        told = [m.content for m in trace.messages if m.role in ("user", "system")]
        for part in decision.truth.parts:
            told += part.context_documents or ()
        given = list(numbers_in([told, decision.parameters, list(allow)]))
        known = list(given)
        self._by_key: dict[str, list[Decimal]] = defaultdict(list)
        for call in trace.tool_calls or ():
            doubted = call.name in agents or fits_any(call.name, distrust)
            if call.error is None and not doubted:
                known += (("", value) for value in _implied(result_of(call)))
                for key, value in returned_by(call):
                    known.append((key, value))
                    self._by_key[key].append(value)
        self._given = Sources(value for _, value in given)
        self._known = Sources(value for key, value in known if key != _LABEL)
        self._labels = Sources(value for key, value in known if key == _LABEL)
        self._keyed: dict[str, Sources] = {}
        self._derived = Sources()
        self._rationale = decision.rationale if of == "rationale" else decision.rationale_if_any
        answer = trace.final_answer or ""
        self._texts = [("", prose_of(decision))]
        others = [to_plain(each.data) for each in objects_in(answer)] if of != "rationale" else []
        stated = [*leaves(self._rationale), *leaves(others)]
        self._texts += [
            (key, normalised(value))
            for key, value in dict.fromkeys(stated)
            if isinstance(value, str) and as_number(value) is None
        ]
        self._figures = [list(figures_in(text)) for _, text in self._texts]
        self._derive()
        self.claims = list(self._claims(of, others))
        missing = [claim for claim in self.claims if not self._supported(claim)]
        formulas = decision.book.arithmetic
        self.unsupported = sorted(missing, key=lambda c: (not c.is_field, c.key in formulas))

    def _claims(self, of: str, others: list[Any]) -> Iterator[Claim]:
        """Each figure once, however often and in whatever spelling it is repeated."""
        stated = dict.fromkeys(leaves([others, {} if of == "answer" else self._rationale]))
        seen = set()
        for key, value in stated:
            if (number := as_number(value)) is not None:
                seen.add(abs(number))
                yield Claim(as_figure(number), key, True)
            elif value in ("nan", "inf", "-inf"):
                yield Claim(Figure(value, []), key, True)
        wanted = {normalised(value) for _, value in stated if isinstance(value, str)}
        for (key, text), figures in zip(self._texts, self._figures, strict=True):
            if text in wanted if key else of != "rationale":
                for figure in figures:
                    if figure.readings[0].value not in seen:
                        seen.add(figure.readings[0].value)
                        yield Claim(figure, key, text=text)

    def _supported(self, claim: Claim) -> bool:
        figure = claim.figure
        if self._derived.give(figure):
            return True
        # A forecast that happens to equal the warehouse's capacity is still invented.
        if claim.is_field and claim.key and claim.key in self._by_key:
            if claim.key not in self._keyed:
                self._keyed[claim.key] = Sources(self._by_key[claim.key])
            return self._keyed[claim.key].give(figure) or self._given.give(figure)
        return self._known.give(figure) or (figure.kind != "amount" and self._labels.give(figure))

    def _derive(self) -> None:
        """Right arithmetic grounds its result once its operands are grounded, and not before."""
        waiting = [*self._formulas()]
        for (_, text), figures in zip(self._texts, self._figures, strict=True):
            for each in equations_in(text, figures):
                if each.actual is None:
                    operands = [
                        f for f in each.operands if f.readings[0].value not in _FREE_OPERANDS
                    ]
                    waiting.append(([*map(Claim, operands)], each.result))
        for _ in range(_MOST_PASSES):
            blocked = []
            for needed, result in waiting:
                if all(map(self._supported, needed)):
                    for reading in result.readings:
                        self._derived.add(reading.value)
                else:
                    blocked.append((needed, result))
            waiting = blocked if len(blocked) < len(waiting) else []

    def _formulas(self) -> Iterator[tuple[list[Claim], Figure]]:
        decision = self._decision
        for field, formula in decision.book.arithmetic.items():
            if not formula_fault(decision, field):
                names = decision.book.reach(parsed(formula).names) - decision.parameters.keys()
                read = {name: value for name, value in self._rationale.items() if name in names}
                numbers = ((key, as_number(value)) for key, value in leaves(read))
                needed = [Claim(as_figure(v), key, True) for key, v in numbers if v is not None]
                yield needed, as_figure(Decimal(str(self._rationale[field])))

    def named(self, claims: list[Claim], patterns: Mapping[str, str] | None = None) -> list[str]:
        """A part of a card or phone number is quoted whole, or redaction would not know it."""
        personal = cache(lambda text: find_pii(text, patterns))

        def quoted(claim: Claim) -> str:
            figure, found = claim.figure, personal(claim.text)
            at = bisect_right(found, figure.start, key=lambda each: each.end)
            if at < len(found) and found[at].start < figure.end:
                return claim.text[found[at].start : found[at].end]
            return figure.text

        names = (
            self.field_named(each)
            if each.is_field
            else f"{quoted(each)} in {each.key or 'the answer'}"
            for each in claims
        )
        return list(dict.fromkeys(names))

    def field_named(self, claim: Claim) -> str:
        others = self._by_key.get(claim.key or "-", [])
        instead = f" (the tools gave {shown(others[-1])})" if len(set(others)) == 1 else ""
        return f"{claim.key} of {claim.figure.text}{instead}"
