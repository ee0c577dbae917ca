"""A model's turns as the user are recorded beside the agent's calls."""

import json
from shutil import rmtree

import pytest

from tests.judge.servers import OpenAiServer

pytestmark = pytest.mark.usefixtures("_sdk_imported")

SUITE = """
import os, openai

def through_a_model(text):
    messages = [{"role": "user", "content": text}]
    reply = openai.OpenAI().chat.completions.create(model="m", messages=messages)
    return reply.choices[0].message.content

def plain(text):
    return "Done." if "ines@example.com" in text else "Who are you?"

FACTS = {"name": "Ines Okafor", "email": "ines@example.com"}
USER = {"goal": os.environ.get("GOAL", "Get a refund."), "facts": FACTS}
CASES = [Case(id="c", input="Refund", expected_output="Done.", simulated_user=USER)]

@pytest.mark.uaef_dataset(CASES, agent=AGENT, ahead=True)
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace):
    assert uaef_trace.messages[2].content == "I am Ines Okafor, ines@example.com."
    uaef.evaluate(uaef_trace)
"""


def customer(call):
    message = "" if "Done." in call.prompt else "I am Ines Okafor, ines@example.com."
    return json.dumps({"done": not message, "message": message})


@pytest.mark.parametrize("agent", ["through_a_model", "plain"])
def test_a_fresh_clone_needs_no_key(project, model, lose_keys, monkeypatch, agent):
    model.reply = lambda request: "Done." if "ines@example.com" in request else "Who are you?"
    project.test(SUITE.replace("AGENT", agent))
    with OpenAiServer() as user, monkeypatch.context() as recording:
        user.become_the_judge(recording)
        user.respond = customer
        project.run("--uaef-cassettes=on").assert_outcomes(passed=1)
    model.taken()
    rmtree(project.path / ".uaef/cache")
    lose_keys()

    project.run("--uaef-cassettes=only").assert_outcomes(passed=1)
    before, after = project.stored("run-1"), project.stored("run-2")
    assert (model.taken(), after.judge_usage) == ([], {})
    assert after.results[0].trace.messages == before.results[0].trace.messages
    # An agent that calls no model gives a real trial, whoever plays its user.
    assert (after.trials[0].cassette is not None) == (agent == "through_a_model")
    assert not any(value in project.files() for value in ("Okafor", "ines@"))

    monkeypatch.setenv("GOAL", "Complain.")
    result = project.run("--uaef-cassettes=only")
    assert "The simulated user's call" in result.text
    assert [(t.outcome, t.scores) for t in project.stored().trials] == [("error", {})]
