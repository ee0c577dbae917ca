"""What code can check of an explanation. Each check yields the faults that it finds."""

from collections.abc import Iterator
from typing import Any

from pytest_uaef.metrics.business.arithmetic import arithmetic_verdicts, leaves, prose_of
from pytest_uaef.metrics.business.decision import Decision, result_of
from pytest_uaef.metrics.business.grounding.check import Grounding, as_figure
from pytest_uaef.metrics.business.grounding.number_parser import figures_in
from pytest_uaef.metrics.business.grounding.sources import Numbers, agents_of, returned_by
from pytest_uaef.metrics.business.rationale import is_label
from pytest_uaef.metrics.business.values import as_number, shown


def _entries(decision: Decision, field: str) -> dict[str, str]:
    """A mapping as it is. In a list, an item's first value is its name and the rest its text."""
    value: Any = decision.rationale.get(field) or {}
    if isinstance(value, dict):
        return {name: str(text or "").strip() for name, text in value.items()}
    items = value if isinstance(value, list) else [value]
    rows = [[str(leaf or "") for _, leaf in leaves(item)] or [""] for item in items]
    split = [row[0].split(":", 1) if len(row) == 1 else row for row in rows]
    return {name.strip(): " ".join(rest).strip() for name, *rest in split}


def _names(name: str, text: str) -> bool:
    return name.replace("_", " ").lower() in text.replace("_", " ").lower()


def _tools(decision: Decision) -> set[str]:
    """Those that gave data: no sub-agent, and none that only takes the rationale."""
    names = {call.name for call in decision.calls} - agents_of(decision.trace)
    return {name for name in names if not is_label(name)}


def decision_rationale_quality(decision: Decision) -> Iterator[str]:
    rationale, prose = decision.rationale, prose_of(decision)
    yield from filter(None, arithmetic_verdicts(decision))
    told = list(figures_in(prose))
    for field in decision.book.arithmetic:
        value = as_number(rationale.get(field))
        if value is not None and told and not any(map(Numbers([value]).give, told)):
            yield f"the answer's words never state the rationale's {field} of {shown(value)}"


def evidence_attribution(decision: Decision) -> Iterator[str]:
    cited, tools = _entries(decision, "evidence"), _tools(decision)
    returned = {
        tool: [
            each
            for call in decision.calls
            if call.name == tool
            for each in returned_by(call, result_of(call))
        ]
        for tool in tools
    }
    for field, tool in cited.items():
        if tool not in tools:
            yield f"{field} is credited to {tool or 'nothing'}, which is no tool that gave a result"
        elif field not in decision.rationale:
            yield f"evidence is given for {field}, which the rationale does not state"
        elif (value := as_number(decision.rationale[field])) is not None:
            own = [number for key, number in returned[tool] if key == field]
            if not Numbers(own or (n for _, n in returned[tool])).give(as_figure(value)):
                yield f"{field} of {shown(value)} is credited to {tool}, which did not return it"
    fetched = {key for numbers in returned.values() for key, _ in numbers}
    for field in decision.rationale:
        if field in fetched and field not in cited:
            yield f"no source is given for {field}"
    if not cited:
        yield "the rationale cites no evidence"


def constraint_reasoning(decision: Decision) -> Iterator[str]:
    outcomes = list(decision.outcomes(decision.book.constraints))
    admitted = [": ".join(e) for e in _entries(decision, "constraint_violations").items()]
    checked = " ".join([*_entries(decision, "constraints_checked"), *admitted])
    for each in outcomes:
        is_admitted = any(_names(each.name, text) for text in admitted)
        if each.miss and not each.rule.soft and not is_admitted:
            yield f"constraint_violations leaves out {each}"
        elif not each.miss and any(text.lower() == f"{each.name.lower()}: " for text in admitted):
            yield f"{each.name} is reported as broken, but it holds"
        elif "constraints_checked" in decision.rationale and not each.rule.soft:
            yield from [f"{each.name} was not checked"] * (not _names(each.name, checked))


def trade_off_explanation(decision: Decision) -> Iterator[str]:
    alternatives = _entries(decision, "alternatives")
    yield from ["the rationale weighs no alternative"] * (not alternatives)
    yield from (f"no reason is given against {k!r}" for k, why in alternatives.items() if not why)


def tool_use_explainability(decision: Decision) -> Iterator[str]:
    explained, tools = _entries(decision, "tools_used"), _tools(decision)
    tried = {call.name for call in decision.trace.tool_calls or ()}
    yield from (
        f"{tool} is said to be used, but was not" for tool in explained if tool not in tried
    )
    yield from (
        f"no reason is given for calling {t}" for t in sorted(tools) if not explained.get(t)
    )


def assumption_disclosure(decision: Decision) -> Iterator[str]:
    assumed = " ".join(map(" ".join, _entries(decision, "assumptions").items()))
    grounding = Grounding(decision, "rationale")
    for claim in grounding.unsupported:
        is_input = claim.is_field and claim.key not in decision.book.arithmetic
        if is_input and not _names(claim.key, assumed):
            field = grounding.field_named(claim)
            yield f"{field} has no source, and is not listed as an assumption"
