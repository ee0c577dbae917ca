import job
import pytest
from openai import OpenAI

from pytest_uaef import Case

CASES = [Case(id=case["id"], input=case["input"], expected_output="Done.") for case in job.load()]
CLIENT = OpenAI()


def agent(text):
    messages = [{"role": "user", "content": text}]
    return CLIENT.chat.completions.create(model=job.MODEL, messages=messages)


@pytest.mark.uaef_dataset(CASES, agent=agent)
@pytest.mark.uaef(exact_match=1)
def test_agent(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
