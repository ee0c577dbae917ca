"""Metrics that put one question to the judge: the built-in ones, and `rubric(...)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from pytest_uaef.errors import ConfigError
from pytest_uaef.metrics.base import Metric, PerTurn
from pytest_uaef.metrics.judge_input import NO_ANSWER, JudgeInput, NoAnswer, TurnView
from pytest_uaef.metrics.registry import metric, users_metric
from pytest_uaef.metrics.rubrics import Rubric, rubrics_of
from pytest_uaef.models import AgentTrace, GroundTruth, Model, readable_json

if TYPE_CHECKING:
    from pytest_uaef.judge import Judge

View = Callable[[TurnView], JudgeInput]

_ABOUT_EXAMPLES = (
    "\n\nExamples\n`labelled_examples` holds other texts, each with the level that it deserves "
    "under this rubric. Use them to set your scale. They are not being judged."
)


class Example(Model):
    """A text with the level that it deserves, from 1 to 5, to show the judge your scale."""

    text: str = Field(min_length=1)
    level: int = Field(ge=1, le=5, strict=True)
    reason: str = ""


def judged(
    dimension: str,
    *,
    needs: Sequence[str] = (),
    per_turn: PerTurn = False,
    by_name_only: bool = False,
    version: int = 1,
) -> Callable[[View], Metric]:
    """Declare a metric by what it shows the judge. Its rubric has its name, in `rubrics/`.

    Raise `version` when what it shows changes. The rubric's text is part of the fingerprint.
    """

    def declare(view: View) -> Metric:
        name = view.__name__

        def own_rubric() -> Rubric:
            return rubrics_of(dimension)[name]

        return metric(
            name=name,
            dimension=dimension,
            version=version,
            needs=needs,
            per_turn=per_turn,
            by_name_only=by_name_only,
            depends_on=own_rubric,
        )(asking(name, own_rubric, view, view.__doc__))

    return declare


def rubric(
    criteria: str,
    *,
    name: str = "rubric",
    dimension: str = "custom",
    version: int | str = 1,
    levels: Sequence[str] | None = None,
    reference: bool = False,
    per_turn: PerTurn = False,
    examples: Sequence[Example | dict[str, Any]] = (),
) -> Metric:
    """A judged metric from plain words, such as "The agent never promises a delivery date."

    The judge sees the whole conversation with its tool calls or, with `per_turn`, each turn after
    the earlier ones. It sees the expected output only with `reference`, and cases that have none
    are then skipped. `levels` replaces the meanings of 1, the worst, to 5.
    """
    if not isinstance(criteria, str) or not criteria.strip():
        raise ConfigError(f"rubric({criteria!r}): say in words what a good run does.")
    if levels is not None and (isinstance(levels, str) or len(levels) != 5):
        raise ConfigError(f"{name}: levels must be five texts, from the worst to the best.")

    def own_rubric() -> Rubric:
        frame = rubrics_of("custom")["rubric"]
        stated = f"{frame.judged}\n\n{criteria.strip()}"
        return frame._replace(judged=stated, levels=list(levels or frame.levels))

    view = partial(_for_rubric, per_turn=bool(per_turn), reference=reference)
    made = users_metric(
        name,
        asking(name, own_rubric, view, criteria),
        dimension,
        version=version,
        needs=("expected_output",) if reference and per_turn else (),
        per_turn=per_turn,
        depends_on=lambda: [own_rubric(), per_turn, reference],
    )
    return made.with_options(examples=examples) if examples else made


def _for_rubric(scene: TurnView, *, per_turn: bool, reference: bool) -> JudgeInput:
    expected = {"expected": scene.required_goal()} if reference else {}
    exhibit = scene.turn_exhibit() if per_turn else scene.conversation_exhibit()
    return exhibit._replace(context=exhibit.context | expected)


def asking(
    name: str, own_rubric: Callable[[], Rubric], view: View, description: str | None
) -> Callable[..., Any]:
    def ask(
        trace: AgentTrace,
        ground_truth: GroundTruth | None = None,
        *,
        judge: Judge,
        earlier: AgentTrace | None,
        examples: Sequence[Example] = (),
    ) -> tuple[float, str, dict[str, Any]]:
        from pytest_uaef.judge import Question

        try:
            exhibit = view(TurnView(trace, ground_truth, earlier))
        except NoAnswer:
            return 0.0, NO_ANSWER, {}
        text, content = own_rubric().text, {k: v for k, v in exhibit.context.items() if v}
        if examples:
            # They are usually an agent's own words, so they travel as content.
            lines = (readable_json(each) for each in examples)
            text, content = (
                text + _ABOUT_EXAMPLES,
                {"labelled_examples": "\n".join(lines)} | content,
            )
        question = Question(
            metric=name, rubric=text, content=content | exhibit.scored, quotable=[*exhibit.scored]
        )
        verdict = judge.ask(question)
        metadata: dict[str, Any] = {
            "evidence_quote": verdict.evidence_quote,
            "level": verdict.level,
        }
        if verdict.notes:
            metadata["notes"] = list(verdict.notes)
        if exhibit.failed:
            return verdict.score / 2, f"halved, as the run failed: {verdict.reasoning}", metadata
        return verdict.score, verdict.reasoning, metadata

    ask.__doc__ = description
    return ask
