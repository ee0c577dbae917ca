"""A project whose agent follows a script, for tests of the gate's extra trials."""

SOURCE = """
import json, os, pathlib, uuid
import pytest
from pytest_uaef import *

SCRIPT = json.loads(pathlib.Path("script.json").read_text())

def refund(case, customer):
    return ToolCall(name="refund", arguments={"order": case, "customer": customer})

CASES = [
    Case(id=f"c{n}", input=f"c{n}", expected_tool_calls=[refund(f"c{n}", "right")])
    for n in range(SCRIPT["cases"])
]

def agent(case):
    # Each letter of a case's script is one run of it, and the last goes on for ever.
    log = pathlib.Path("runs", case)
    with log.open("a") as file:
        file.write(".")
    steps = SCRIPT["steps"].get(case, "+")
    step = steps[min(log.stat().st_size, len(steps)) - 1]
    if step == "E":
        raise RuntimeError("429: slow down")
    if step == "B":
        return "Sorry, I cannot help with that."
    if step == "K":
        raise KeyboardInterrupt
    if step == "X":
        os._exit(1)
    reply = f"Done {uuid.uuid4()}" if SCRIPT["wordy"] else "Done"
    return AgentTrace(tool_calls=[refund(case, "right" if step == "+" else "wrong")], final_answer=reply)
"""

OUR_CALL = """
@pytest.mark.uaef_dataset(CASES, agent=agent)
@pytest.mark.uaef("tool_trajectory")
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""

OWN_CALL = """
@pytest.mark.uaef_dataset(CASES)
@pytest.mark.uaef("tool_trajectory")
def test_it(uaef, uaef_case):
    uaef.evaluate(agent(uaef_case.input))
"""


class Shop:
    def __init__(self, project, test=OUR_CALL, *, cases=12, wordy=True):
        self.project, self._script = project, {"cases": cases, "wordy": wordy}
        project.write("test_it.py", SOURCE + test)
        self._runs = project.pytester.mkdir("runs")

    def run(self, *flags, subprocess=False, **steps):
        for log in self._runs.iterdir():
            log.unlink()
        self.project.write("script.json", self._script | {"steps": steps})
        return self.project.run(*flags, subprocess=subprocess)

    def mark(self, *flags, **steps):
        result = self.run("--uaef-set-baseline", *flags, **steps)
        assert "marked as the baseline" in result.text, result.text
        return result

    def gate(self, *flags, **steps):
        return self.run("--uaef-baseline=baseline", *flags, **steps)

    @property
    def runs(self):
        """How often the agent ran each case in the last session."""
        return {log.name: log.stat().st_size for log in self._runs.iterdir()}
