"""The real SDKs and frameworks, recorded once and then played back with no key."""

import re
from pathlib import Path

from pytest_uaef.models import to_plain

SUITE = """
from sdk_agents import FRAMEWORKS, SDKS

EMAILS = {"ann": "ann.lee@example.com", "bob": "bob.ray@example.com"}

def cases(calls):
    return [
        Case(
            id=name,
            input=f"Where is the order of {email}?",
            expected_output=f"I wrote to {email} today.",
            expected_tool_calls=[{"name": "find_order", "arguments": {"email": email}}] if calls else None,
        )
        for name, email in EMAILS.items()
    ]

for name, agent in (SDKS | FRAMEWORKS).items():
    floors = {"tool_trajectory": 1} if name in FRAMEWORKS else {}

    @pytest.mark.uaef_dataset(cases(floors), agent=agent, ahead=True)
    @pytest.mark.uaef(exact_match=1, **floors)
    def test(uaef, uaef_trace):
        uaef.evaluate(uaef_trace)

    globals()[f"test_{name}"] = test
del test
"""
CASES = 2 * (19 + 5)


def _reply(request):
    email = re.search(r"[\w.]+@example\.com", request)[0]
    if "find_order" in request and "shipped" not in request:
        return "find_order", {"email": email}
    return f"I wrote to {email} today."


def _traces(run):
    """Leave out the clock, and the ids that we or a framework draw for each run."""

    def stable(node):
        if isinstance(node, dict):
            drawn = ("timestamp", "execution_time", "session_id", "trace_id", "id", "tool_call_id")
            return {key: stable(item) for key, item in node.items() if key not in drawn}
        return list(map(stable, node)) if isinstance(node, list) else node

    return {(each.test, each.case_id): stable(to_plain(each.trace)) for each in run.results}


def test_every_sdk_and_framework_is_played_back(project, model, lose_keys):
    project.write("sdk_agents.py", Path(__file__).with_name("sdk_agents.py").read_text())
    project.write("conftest.py", "import sdk_agents")
    project.test(SUITE)
    model.reply = _reply
    recorded = project.run("--uaef-cassettes=on", subprocess=True)
    recorded.assert_outcomes(passed=CASES)
    assert len(model.taken()) == CASES + 2 * 5
    live, files = _traces(project.stored()), sorted(project.path.glob(".uaef/cassettes/**/*.*"))
    texts = [path.read_text() for path in files]
    assert len(files) == CASES
    assert not re.search(r"ann\.|bob\.|@|exa|developer|testing|header-of", "".join(texts))

    lose_keys()
    played = project.run("--uaef-cassettes=only", subprocess=True)
    played.assert_outcomes(passed=CASES)
    assert model.taken() == []
    assert f"cassettes: {CASES} of {CASES} cases played back" in played.text
    assert [path.read_text() for path in files] == texts
    for key, trace in _traces(project.stored()).items():
        assert trace.pop("latency") >= live[key].pop("latency")
        assert trace == live[key]
