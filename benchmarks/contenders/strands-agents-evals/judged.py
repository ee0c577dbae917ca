import asyncio
import json

import job
from strands.models.openai import OpenAIModel
from strands_evals import AppendableRun, Case
from strands_evals.evaluators import OutputEvaluator


def test_judged():
    traces = {case["id"]: case["trace"] for case in job.load()}

    async def recording(case):
        return json.dumps(traces[case.name])

    model = OpenAIModel(job.capped_client(), model_id=job.MODEL, stream=False)
    experiment = AppendableRun(
        [Case(name=key, input=key) for key in traces],
        [OutputEvaluator(rubric, model, name=name) for name, rubric in job.RUBRICS.items()],
    )
    report = asyncio.run(experiment.run_evaluations_async(recording, max_workers=len(traces)))
    assert all(report.test_passes)
