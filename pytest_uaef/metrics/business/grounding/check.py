"""Tracing each figure that the agent states to where it came from."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from pytest_uaef.metrics.business.arithmetic import formula_fault, leaves, prose_of
from pytest_uaef.metrics.business.decision import Decision
from pytest_uaef.metrics.business.equations import equations_in
from pytest_uaef.metrics.business.expressions import parsed
from pytest_uaef.metrics.business.grounding.number_parser import (
    Figure,
    Reading,
    figures_in,
    normalised,
)
from pytest_uaef.metrics.business.grounding.sign_and_date import sentence_around, sign_at
from pytest_uaef.metrics.business.grounding.sources import Numbers, Sources
from pytest_uaef.metrics.business.rationale import objects_in
from pytest_uaef.metrics.business.values import CLOSE, as_number, last_place, shown
from pytest_uaef.models import to_plain
from pytest_uaef.privacy import find_pii

# A share becomes a percentage, or a change a factor, with no source for these.
_FREE_OPERANDS = {1, 100}
# Sums in the order of their use need one pass, and each step against that order another.
_MOST_PASSES = 20


class Claim(NamedTuple):
    """A figure of the answer's prose, or one under a `key` of the rationale, in its `text`."""

    figure: Figure
    key: str = ""
    is_field: bool = False
    text: str = ""

    @property
    def sign(self) -> int:
        if self.is_field:
            return -1 if self.figure.text.startswith("-") else 1
        return sign_at(self.text, self.figure.start)


def as_figure(value: Decimal) -> Figure:
    """A field is held closer than prose: a factor of 1.3 is not one of 1.25."""
    unit = min(last_place(value.normalize()), 2 * CLOSE * abs(value))
    return Figure(shown(value), [Reading(abs(value), unit)])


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
        self._sources = Sources(decision, allow, distrust)
        self._derived = Numbers()
        self._rationale = decision.rationale if of == "rationale" else decision.rationale_if_any
        answer = decision.trace.final_answer or ""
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
                    claim, size = Claim(figure, key, text=text), figure.readings[0].value
                    if size not in seen or self._has_wrong_sign(claim):
                        seen.add(size)
                        yield claim

    def _supported(self, claim: Claim) -> bool:
        figure, field = claim.figure, claim.key if claim.is_field else ""
        has_source = self._derived.give(figure) or self._sources.give(figure, field)
        return has_source and not self._has_wrong_sign(claim)

    def _has_wrong_sign(self, claim: Claim) -> bool:
        figure = claim.figure
        said = (
            claim.key if claim.is_field else sentence_around(claim.text, figure.start, figure.end)
        )
        return self._sources.contradict(figure, claim.sign, said)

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
            return "-" * (claim.sign < 0) + figure.text

        names = (
            self.field_named(each)
            if each.is_field
            else f"{quoted(each)} in {each.key or 'the answer'}"
            + " (its source has the other sign)" * self._has_wrong_sign(each)
            for each in claims
        )
        return list(dict.fromkeys(names))

    def field_named(self, claim: Claim) -> str:
        others = self._sources.fields.get(claim.key or "-", [])
        instead = f" (the tools gave {shown(others[-1])})" if len(set(others)) == 1 else ""
        return f"{claim.key} of {claim.figure.text}{instead}"
