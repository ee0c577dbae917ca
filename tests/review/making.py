"""Judged results and runs to review."""

from pytest_uaef import AgentTrace, Run, ScriptedJudge, evaluate
from pytest_uaef.models import Floor, MetricInfo, ScoringConfig
from pytest_uaef.session.record import trial_of_result

METRIC = "answer_relevance"


def chat(*texts, **fields):
    roles = ["user", "assistant"] * len(texts)
    return AgentTrace(
        messages=[{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)], **fields
    )


def judged(level, case="c", trace=None, truth=None, repeat=0):
    trace = trace or chat(f"Where is order {case}?", f"Order {case} left on day {repeat}.")
    result = evaluate(trace, truth, metrics=[METRIC], judge=ScriptedJudge(level))
    return result.model_copy(update={"case_id": case, "repeat": repeat})


def rules(fingerprint="v1", floor=None):
    info = MetricInfo(dimension="response_quality", fingerprint=fingerprint)
    return ScoringConfig(
        metrics={METRIC: info}, floors={METRIC: Floor(minimum=floor)} if floor else {}
    )


def judged_run(levels, *, fingerprint="v1", floor=None, name="run"):
    """From each case's level, or list of repeats. Only a missed floor fails a trial."""
    held_to = rules(fingerprint, floor)
    results = [
        judged(level, case, repeat=repeat).model_copy(update={"passed": True})
        for case, each in levels.items()
        for repeat, level in enumerate(each if isinstance(each, list) else [each])
    ]
    trials = [trial_of_result(r, held_to, alone=False) for r in results]
    return Run(name=name, rules={held_to.id: held_to}, trials=trials, results=results).with_totals()


def queued(
    queue, level=1, case="c", trace=None, truth=None, fingerprint="v1", sampled=False, **labels
):
    """The id of a new item, with a label by each reviewer named."""
    result = judged(level, case, trace, truth)
    id = queue.add(result, reason="doubtful", rules=rules(fingerprint, 0.75), sampled=sampled)
    for reviewer, score in labels.items():
        queue.label(id, reviewer, {METRIC: score})
    return id
