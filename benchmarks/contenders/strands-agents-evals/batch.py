"""Its own checks of arguments all ask a judge, so this uses an evaluator of ours."""

import asyncio

import job
from strands_evals import AppendableRun, Case
from strands_evals.evaluators import Evaluator
from strands_evals.types import EvaluationOutput


class ExpectedCalls(Evaluator):
    async def evaluate_async(self, case):
        right = job.covers(case.actual_trajectory, case.expected_trajectory)
        return [EvaluationOutput(score=right, test_pass=right)]


async def calls(case):
    return {"trajectory": job.calls_of(traces[case.name])}


cases = job.load()
traces = {case["id"]: case["trace"] for case in cases}
experiment = AppendableRun(
    [
        Case(name=case["id"], input=case["input"], expected_trajectory=case["expected_tool_calls"])
        for case in cases
    ],
    [ExpectedCalls()],
)
job.confirm(cases, asyncio.run(experiment.run_evaluations_async(calls)).test_passes)
