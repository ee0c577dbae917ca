"""One run's decision: the names that its rules can read, and how each rule fares."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel

from pytest_uaef._util.caching import cached_property
from pytest_uaef.datasets.row import fold
from pytest_uaef.errors import DatasetError
from pytest_uaef.metrics.base import TraceLacksData
from pytest_uaef.metrics.business.expressions import Fields, Miss, parsed
from pytest_uaef.metrics.business.rationale import NoRationale, find_rationale
from pytest_uaef.metrics.business.rules import Rule, RuleBook
from pytest_uaef.metrics.business.values import Uncheckable, as_number, shown
from pytest_uaef.models import AgentTrace, GroundTruth, ToolCall, to_plain

_BOOLEANS = {"true": True, "false": False}
# How alike two names must be for one to be taken for a slip of the other.
_MISSPELT = 0.83


class Outcome(NamedTuple):
    name: str
    rule: Rule
    miss: Miss | None

    def __str__(self) -> str:
        says = self.rule.says.strip().rstrip(".")
        return ": ".join(filter(None, [self.name, says, self.miss and self.miss.reason]))


def result_of(call: ToolCall) -> Any:
    """What a tool returned, as data if it is JSON text."""
    plain = to_plain(call.result)
    if isinstance(plain, str):
        with suppress(ValueError, RecursionError):
            return to_plain(json.loads(plain))
    return plain


class Decision:
    def __init__(
        self,
        trace: AgentTrace,
        truth: GroundTruth | None,
        rules: RuleBook | None = None,
        model: type[BaseModel] | None = None,
        source: str | None = None,
    ) -> None:
        self.trace, self.truth, self.model = trace, truth or GroundTruth(), model
        self.book = rules or RuleBook()
        self._source = source or "any"
        self._values: dict[str, Any] = {}
        self.needs_rationale = bool(model or source or self.book.rationale_fields)

    @cached_property
    def rationale(self) -> dict[str, Any]:
        return find_rationale(self.trace, self._source, self.model, self.book.rationale_fields)

    @property
    def rationale_if_any(self) -> dict[str, Any]:
        """Empty where there is none and none is due."""
        try:
            return self.rationale
        except NoRationale:
            if self.needs_rationale:
                raise
            return {}

    @cached_property
    def tags(self) -> list[str]:
        """The case's and its turns'."""
        tags = [tag for part in self.truth.parts for tag in part.tags]
        known = {fold(tag): tag for tag in self.book.tags}
        for tag in tags:
            if tag not in self.book.tags and (near := known.get(fold(tag))):
                raise DatasetError(
                    f"the case's tag {tag!r} is {near!r} in the rules. Use one spelling."
                )
        return tags

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The book's, then its tags' in the book's order, then the case's own."""
        declared, parts = self.book.parameters, self.truth.parts
        chosen = dict(declared)
        for tag, overrides in self.book.tags.items():
            if tag in self.tags:
                chosen |= overrides
        for part in parts:
            columns = {k: v for k, v in part.metadata.items() if v is not None and v != ""}
            stated = part.expected_arguments or {}
            self._refuse_idle_overrides(columns, stated)
            chosen |= {k: _cell(k, v, declared[k]) for k, v in columns.items() if k in declared}
            chosen |= {name: value for name, value in stated.items() if name in declared}
        plain: dict[str, Any] = to_plain(chosen)
        return plain

    def _refuse_idle_overrides(self, columns: dict[str, Any], stated: dict[str, Any]) -> None:
        """One that is misspelt or not declared would change nothing, unseen."""
        declared = self.book.parameters
        for name in sorted(stated.keys() & self.book.rationale_fields.keys()):
            raise DatasetError(
                f"the case states {name!r}, which the rules read from the rationale. To use the "
                f"case's, list it under `parameters`. To use the agent's, write rationale.{name}."
            )
        given, spellings = columns | stated, {fold(name): name for name in declared}
        for name in sorted(given.keys() - declared.keys()):
            # The column loan_amount is no slip for max_loan_amount.
            as_long = [each for each in spellings if abs(len(each) - len(fold(name))) < 3]
            if near := get_close_matches(fold(name), as_long, n=1, cutoff=_MISSPELT):
                hint = f"Spell it {spellings[near[0]]!r}, or give it a more distinct name."
                raise DatasetError(f"the case's {name!r} is no parameter of the rules. {hint}")
        if isinstance(nested := given.get("parameters"), dict) and nested.keys() & declared.keys():
            raise DatasetError("the case's `parameters` is not read. State each one by itself.")

    @cached_property
    def calls(self) -> list[ToolCall]:
        """The calls that succeeded."""
        if self.trace.tool_calls is None:
            raise TraceLacksData("the trace carries no tool calls")
        return [call for call in self.trace.tool_calls if call.error is None]

    def lookup(self, name: str) -> Any:
        """A parameter wins over the rationale, so that an agent cannot set its own limits."""
        if name in ("tools", "arguments"):
            read = result_of if name == "tools" else lambda call: to_plain(call.arguments)
            last = {call.name: partial(read, call) for call in self.calls}
            return Fields(last, "the agent made no successful call to {}")
        if name == "tags":
            return self.tags
        if name in self.parameters:
            return self.parameters[name]
        if name in self.book.values:
            if name not in self._values:
                self._values[name] = self.value(self.book.values[name])
            return self._values[name]
        if name == "rationale":
            return self.rationale
        if name not in self.rationale:
            raise Uncheckable(f"the rationale gives no {name}")
        return self.rationale[name]

    def value(self, formula: str) -> Any:
        return parsed(formula).value(self.lookup)

    def outcomes(self, rules: Mapping[str, Rule]) -> Iterator[Outcome]:
        """Those of the rules that apply. One that cannot be checked is missed."""
        for name, rule in rules.items():
            try:
                if rule.when is not None and not parsed(rule.when).holds(self.lookup):
                    continue
                if self.model:
                    self.lookup("rationale")
                miss = self._call(rule) if callable(rule.check) else self._evaluate(rule.check)
            except Uncheckable as problem:
                miss = Miss(f"cannot be checked, as {problem}")
            yield Outcome(name, rule, miss)

    def _evaluate(self, check: str) -> Miss | None:
        expression = parsed(check)
        return None if expression.holds(self.lookup) else expression.miss(self.lookup)

    def _call(self, rule: Rule) -> Miss | None:
        given = {name: self.lookup(name) for name in sorted(rule.names)}
        returned = rule.check(
            **{k: float(v) if type(v) is Decimal else v for k, v in given.items()}
        )
        holds, reason = returned if isinstance(returned, tuple) else (returned, "")
        if holds not in (True, False):
            raise TypeError(f"a rule must return a bool or (bool, reason), not {holds!r}")
        read = (f"{k} ({shown(v)})" for k, v in given.items() if not isinstance(v, Fields))
        return None if holds else Miss(reason or f"it does not hold for {', '.join(read)}")


def _cell(name: str, value: Any, default: Any) -> Any:
    """A table's cell is text, which is read as the kind of value that it replaces."""
    if not isinstance(value, str) or isinstance(default, str):
        return value
    if (number := as_number(value)) is not None:
        return float(number)
    if value.lower() in _BOOLEANS:
        return _BOOLEANS[value.lower()]
    if default is None:
        return value
    with suppress(ValueError):
        return json.loads(value)
    raise DatasetError(f"the case's {name} is {value!r}. Write it plainly, as in {default!r}.")
