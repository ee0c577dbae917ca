"""Store cases with personal data as release 0.1.0 did, for test_upgrading.py.

Run it with that release's Python: make_personal_fixture.py tests/store/format_1/personal
"""

import os
import shutil
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path

KEY = b64encode(b"a key that protects only a test.").decode()

# Twins differ only in a redacted value. Of the two that write, one fails in the baseline.
SUITE = """
import os, pytest
from pytest_uaef import AgentTrace, Case

def agent(question):
    if "down" in question:
        raise RuntimeError("the model is down")
    if any(word in question for word in ["bo@", *os.environ.get("BROKEN", "").split()]):
        return AgentTrace(tool_calls=[], final_answer="no")
    key, value = question.split()[0], question.split()[-1]
    return AgentTrace(tool_calls=[{"name": "look", "arguments": {key: value}}], final_answer="yes")

CASES = [
    {"input": "hello there"},
    {"input": "refund cy@example.com", "id": "cy@example.com"},
    {"input": "last_name is Okafor", "id": "Okafor"},
    {"input": "dob: 1984-07-19", "id": "birthday"},
    {"input": "pin is 4821"},
    {"input": "pin is 7733"},
    {"input": "write to ann@example.com"},
    {"input": "write to bo@example.com"},
    {"input": "down for di@example.com"},
]

@pytest.mark.uaef_dataset([Case(**each, expected_output="yes") for each in CASES], agent=agent)
@pytest.mark.uaef("exact_match")
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""

# The evaluator is closed, so it keeps the evaluation with its judged score still to come.
LETTER = """
from pytest_uaef import OnlineEvaluator, ScriptedJudge

online = OnlineEvaluator(
    ["pii_leak", "answer_relevance"], judge=ScriptedJudge(), on_result=print, dead_letters="letters"
)
online.close()
said = [("user", "I am ann@example.com"), ("assistant", "Hello.")]
online.evaluate({"session_id": "s1", "messages": [{"role": r, "content": c} for r, c in said]})
"""

REVIEW = """
from pytest_uaef.review import ReviewQueue
from pytest_uaef.settings import load_settings
from pytest_uaef.store import open_store

store = open_store(load_settings())
queue = ReviewQueue(store)
for item in queue.add_run(store.load("baseline"), sample=9):
    queue.label(item, "qa", {"overall": 1})
"""


def main(target):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "pytest.ini").write_text("[pytest]\n")
        (project / "test_it.py").write_text(SUITE)

        def python(*arguments, **variables):
            subprocess.run([sys.executable, *arguments], cwd=project, env=os.environ | variables)

        python("-m", "pytest")
        python("-c", "from pytest_uaef.cli import main; main(['baseline', 'run-1'])")
        encrypted = f"--uaef-report={target / 'encrypted.json'}"
        python("-m", "pytest", "--uaef-store=none", encrypted, UAEF_ENCRYPTION_KEY=KEY)
        python("-c", LETTER)
        python("-c", REVIEW)
        for name in (".uaef/baselines", ".uaef/review", "letters"):
            ignored = shutil.ignore_patterns(".git*")
            shutil.copytree(project / name, target / Path(name).name, ignore=ignored)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
