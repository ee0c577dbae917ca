import os

import job
import pytest

from pytest_uaef import Case

CASES = [Case(id=case["id"], input=case["input"], expected_output="Done.") for case in job.load()]

if "OPENAI_BASE_URL" in os.environ:
    from openai import OpenAI

    CLIENT = OpenAI()

    def agent(text):
        messages = [{"role": "user", "content": text}]
        return CLIENT.chat.completions.create(model=job.MODEL, messages=messages)
else:
    import boto3

    CLIENT = boto3.client("bedrock-runtime")

    def agent(text):
        messages = [{"role": "user", "content": [{"text": text}]}]
        return CLIENT.converse(modelId="amazon.nova-lite-v1:0", messages=messages)


@pytest.mark.uaef_dataset(CASES, agent=agent)
@pytest.mark.uaef(exact_match=1)
def test_agent(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
