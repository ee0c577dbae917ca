"""Cassettes and a simulated user on a real model. docs/simulation.md says how to switch this on."""

import os
import socket
from shutil import rmtree

import pytest

URL = os.environ.get("REAL_JUDGE_URL")
MODEL = os.environ.get("REAL_JUDGE_MODEL", "local")
pytestmark = pytest.mark.skipif(not URL, reason="REAL_JUDGE_URL names no server")

SUITE = """
import os, openai

SYSTEM = "You work for a shop. Ask for the customer's %s, then confirm. Answer in one short sentence."

def agent_asking_for(fact, stream):
    def agent(text, history):
        messages = [{"role": "system", "content": SYSTEM % fact}, *history, {"role": "user", "content": text}]
        reply = openai.OpenAI(max_retries=0).chat.completions.create(
            model=os.environ["MODEL"], messages=messages, max_tokens=40, temperature=0.7, stream=stream
        )
        if stream:
            return "".join(choice.delta.content or "" for chunk in reply for choice in chunk.choices)
        return reply.choices[0].message.content
    return agent

def case(name, opening, goal, **facts):
    user = {"goal": goal, "facts": facts, "max_turns": 3}
    return Case(id=name, input=opening, simulated_user=user)

CASES = [
    case("refund", "I want my money back.", "Get your kettle refunded.", order_number="A7"),
    case("parcel", "Where is my parcel?", "Learn when your parcel comes.", order_number="B2041"),
    case("newsletter", "Stop sending me your newsletter.", "Leave the newsletter.", email="ines@example.com"),
]

@pytest.fixture
def uaef_agent(uaef_case):
    (fact,) = uaef_case.simulated_user.facts
    return agent_asking_for(fact.replace("_", " "), stream=uaef_case.id != "refund")

@pytest.mark.uaef_dataset(CASES)
def test_it(uaef, uaef_case, uaef_trace):
    (value,) = uaef_case.simulated_user.facts.values()
    said = [(each.role, each.content) for each in uaef_trace.messages]
    with open(f"{os.environ['SAID']}.txt", "a") as file:
        print(uaef_case.id, uaef_trace.metadata["simulation_end"], *said, sep="\\n  ", file=file)
    uaef.record(gave_the_fact=any(value in text for role, text in said if role == "user"))
"""


def test_conversations_are_recorded_and_played_back_with_no_model(project, monkeypatch):
    project.test(SUITE)
    project.write(
        "uaef_config.yaml", {"llm_judge": {"max_tokens": 100, "timeout": 300, "deadline": 900}}
    )
    monkeypatch.setenv("MODEL", MODEL)
    monkeypatch.setenv("UAEF_JUDGE", f"openai:{MODEL}")

    def run(mode, url):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("UAEF_LLM_BASE_URL", url)
        monkeypatch.setenv("SAID", mode)
        project.run(f"--uaef-cassettes={mode}", "--tb=line", subprocess=True)
        return project.stored()

    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    live = run("on", URL)
    # A model may play the user badly, and that must be an error with no score.
    failed = [trial for trial in live.trials if trial.outcome == "error"]
    assert all("the simulated user failed" in each.error and not each.scores for each in failed)
    assert any(m.metadata.get("simulated") for each in live.results for m in each.trace.messages)
    said = (project.path / "on.txt").read_text()
    print(said)

    rmtree(project.path / ".uaef/cache")
    monkeypatch.delenv("OPENAI_API_KEY")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        played = run("only", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")

    assert (project.path / "only.txt").read_text() == said
    assert played.judge_usage == {}
    for before, after in zip(live.results, played.results, strict=True):
        assert after.trace.messages == before.trace.messages
        assert after.scores == before.scores
    assert "ines@" not in project.files()
