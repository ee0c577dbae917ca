"""Short ways to write traces and runs."""

from pytest_uaef import AgentTrace, GroundTruth, ToolCall, batch_evaluate, evaluate
from pytest_uaef.metrics import Metric


def call(name, /, error=None, **arguments):
    return ToolCall(name=name, arguments=arguments, error=error)


def scored(metric, expected, actual, **settings):
    """The metric's score for these calls. A name stands for a call without arguments."""
    expected, actual = (
        calls and [call(each) if isinstance(each, str) else each for each in calls]
        for calls in (expected, actual)
    )
    truth = GroundTruth(expected_tool_calls=expected)
    result = evaluate(AgentTrace(tool_calls=actual), truth, metrics=[metric], **settings)
    (score,) = result.scores.values()
    return score


def reading(name, **fields):
    """A metric that reads its score from the trace's metadata. It is not registered."""
    return Metric(
        name, lambda trace: trace.metadata.get(name), **{"dimension": "business"} | fields
    )


def run_of(scores, *, noisy=None, name="run", metrics=None, test="", **keywords):
    """A run from each case's score, list of repeats, or dict of metrics.

    With `noisy`, a text that differs between the runs, no two replies are alike.
    """
    cases = scores if isinstance(scores, dict) else dict(enumerate(scores))
    rows = [
        (case, each if isinstance(each, dict) else {"quality": each})
        for case, trials in cases.items()
        for each in (trials if isinstance(trials, list) else [trials])
    ]
    traces = [
        AgentTrace(final_answer=f"{noisy} {i}" if noisy else str(values), metadata=values)
        for i, (_, values) in enumerate(rows)
    ]
    metrics = metrics or [reading(each) for each in sorted({k for _, row in rows for k in row})]
    run = batch_evaluate(traces, ids=[c for c, _ in rows], metrics=metrics, name=name, **keywords)
    for trial in run.trials:
        trial.test = test
    return run


def joined(*runs):
    """Several test functions as one run."""
    rules = {key: value for run in runs for key, value in run.rules.items()}
    trials = [trial for run in runs for trial in run.trials]
    results = [result for run in runs for result in run.results]
    update = {"rules": rules, "trials": trials, "results": results}
    return runs[0].model_copy(update=update).with_totals()


def exchange(text, number):
    call = {"id": "same", "function": {"name": "look", "arguments": f'{{"n": {number}}}'}}
    return [
        {"role": "user", "content": text},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "same", "content": "seen"},
        {"role": "assistant", "content": f"answer {number}"},
    ]
