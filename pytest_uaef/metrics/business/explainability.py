"""Does the agent explain its decision? Code checks the rationale, and then the judge the words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.text import join_clauses
from pytest_uaef.metrics.base import TraceLacksData
from pytest_uaef.metrics.business.checks import decision_of
from pytest_uaef.metrics.business.declaring import BusinessMetric, ModelSpec, Source
from pytest_uaef.metrics.judge_input import TurnView
from pytest_uaef.metrics.judged import Example, asking
from pytest_uaef.metrics.registry import register_metric
from pytest_uaef.metrics.rubrics import Rubric, rubrics_of
from pytest_uaef.models import AgentTrace, GroundTruth

if TYPE_CHECKING:
    from pytest_uaef.judge import Judge

_DIMENSION = "explainability"


class _Explainability(BusinessMetric):
    @cached_property
    def judged(self) -> bool:
        return bool(self.options.get("ask_judge", True))


def _declare(name: str, field: str, section: str, description: str) -> BusinessMetric:
    """`field` is what the rationale must hold for code to check anything."""

    def own_rubric() -> Rubric:
        return rubrics_of(_DIMENSION)[name]

    ask: Callable[..., Any] = asking(name, own_rubric, TurnView.reply_exhibit, None)

    def score(
        trace: AgentTrace,
        ground_truth: GroundTruth | None = None,
        *,
        judge: Judge,
        rules: Any = None,
        model: ModelSpec = None,
        source: Source = None,
        ask_judge: bool = True,
        examples: Sequence[Example] = (),
    ) -> Any:
        if rules or model or source or not ask_judge:
            from pytest_uaef.metrics.business import explanation_checks
            from pytest_uaef.metrics.business.rationale import NoRationale

            decision = decision_of(trace, ground_truth, rules, model, source)
            if not ask_judge and name == "constraint_reasoning" and not decision.book.constraints:
                raise TraceLacksData("code has nothing to check: give `rules` with constraints")
            try:
                if not field or field in decision.rationale:
                    faults = list(getattr(explanation_checks, name)(decision))
                else:
                    faults = [] if ask_judge else [f"the rationale gives no {field}"]
            except NoRationale as missing:
                faults = [str(missing)]
            if faults or not ask_judge:
                return float(not faults), join_clauses(faults)
        return ask(trace, ground_truth, judge=judge, earlier=None, examples=examples)

    score.__doc__ = description
    made = _Explainability(
        name, score, _DIMENSION, depends_on=own_rubric, section=section, origin=__name__
    )
    register_metric(made)
    return made


decision_rationale_quality = _declare(
    "decision_rationale_quality",
    "",
    "arithmetic",
    "The reply says why this decision was made. By code: the rationale's sums are right, and "
    "the answer states their results.",
)
evidence_attribution = _declare(
    "evidence_attribution",
    "evidence",
    "arithmetic",
    "The reply says where its facts come from. By code: each tool in `evidence` returned the "
    "figure that is credited to it.",
)
constraint_reasoning = _declare(
    "constraint_reasoning",
    "constraint_violations",
    "constraints",
    "The reply says which limits applied, and how the decision stands to them. By code: "
    "`constraint_violations` and `constraints_checked` agree with the rules.",
)
trade_off_explanation = _declare(
    "trade_off_explanation",
    "alternatives",
    "arithmetic",
    "The reply says what else was possible, and what the choice gives up. By code: "
    "`alternatives` has at least one, each with a reason.",
)
tool_use_explainability = _declare(
    "tool_use_explainability",
    "tools_used",
    "arithmetic",
    "The reply says what was looked up or done, and why. By code: `tools_used` gives a reason "
    "for each tool that was called, and names no other.",
)
assumption_disclosure = _declare(
    "assumption_disclosure",
    "assumptions",
    "arithmetic",
    "The reply says what it assumed. By code: `assumptions` names each figure of the rationale "
    "that has no source.",
)
