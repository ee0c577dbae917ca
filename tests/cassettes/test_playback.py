"""What is played back, what is sent, and what fails, through pytest and the real OpenAI SDK."""

import json
import re
from itertools import count

import pytest

from tests.judge.servers import ConverseServer

pytestmark = pytest.mark.usefixtures("_sdk_imported")

AGENT = """
import json, os, openai
CLIENT = openai.OpenAI(max_retries=1)

def ask(*texts, **options):
    messages = [{"role": "user", "content": text} for text in texts]
    return CLIENT.chat.completions.create(model="m", messages=messages, **options).choices[0].message.content

def agent(text):
    return ask(os.environ.get(f"PROMPT_{text}", "Be kind."), text)

def cases(n):
    return [Case(id=f"c{i}", input=f"c{i}", expected_output="Done.") for i in range(n)]
"""
OURS = """
@pytest.mark.uaef_dataset(cases({n}), agent=agent, ahead={ahead})
@pytest.mark.uaef({marker})
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""
OWN = """
@pytest.mark.uaef_dataset(cases({n}))
@pytest.mark.uaef({marker})
def test_it(uaef, uaef_case):
    uaef.evaluate(AgentTrace(final_answer=agent(uaef_case.input)))
"""
ON, ONLY, REFRESH = (f"--uaef-cassettes={mode}" for mode in ("on", "only", "refresh"))
GATE = "--uaef-baseline=baseline"
either_caller = pytest.mark.parametrize("test", [OURS, OWN], ids=["uaef_trace", "the test"])


def suite(project, n=1, test=OURS, agent="", marker="exact_match=1", ahead=False):
    project.test(AGENT + agent + test.format(n=n, marker=marker, ahead=ahead))


def cassettes(project):
    folder = project.path / ".uaef/cassettes"
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def assert_one_error_and_no_score(project, result, *words):
    result.assert_outcomes(failed=1)
    assert all(word in result.text for word in words), result.text
    assert "BadRequestError" not in result.text
    assert "pytest_uaef/" not in result.text
    [trial] = project.stored().trials
    assert (trial.outcome, trial.scores) == ("error", {})


def test_a_changed_prompt_sends_only_its_cases(project, model, monkeypatch):
    suite(project, 40, ahead=True)
    project.run(ON).assert_outcomes(passed=40)
    before = cassettes(project)
    assert len(model.taken()) == len(before) == 40
    for case in ("c3", "c7"):
        monkeypatch.setenv(f"PROMPT_{case}", "Be brief.")
    result = project.run(ON)
    assert sorted(re.search(r"c\d+", each)[0] for each in model.taken()) == ["c3", "c7"]
    assert "38 of 40 cases played back" in result.text
    changed = [name for name, text in cassettes(project).items() if text != before[name]]
    assert changed == ["test_it/test_it/c3.trial1.json", "test_it/test_it/c7.trial1.json"]
    assert not list(project.path.glob(".uaef/.gitignore"))


def test_workers_record_and_play_back_with_the_mode_from_a_file(project, model, lose_keys):
    suite(project, 6, ahead=True)
    project.run(ON, "-n2").assert_outcomes(passed=6)
    lose_keys()
    project.write("uaef_config.yaml", "cassettes: only")
    assert "6 of 6 cases played back" in project.run("-n2").text
    assert len(model.taken()) == 6


@either_caller
def test_a_changed_request_fails_with_its_diff(project, model, monkeypatch, test):
    suite(project, test=test)
    project.run(ON)
    monkeypatch.setenv("PROMPT_c0", "Write to ann@example.com.")
    result = project.run(ONLY)
    assert_one_error_and_no_score(project, result, "the request has changed")
    result.stdout.re_match_lines([r'- +"content": "Be kind."', r'\+ +"content": "Write to \[EMAIL'])
    assert len(model.taken()) == 1


SWALLOWS = """
def agent(text):
    for _ in range(3):
        try:
            return ask(text)
        except Exception:
            pass
    return "Done."
"""


@either_caller
@pytest.mark.parametrize("agent", ["", SWALLOWS], ids=["raises", "swallows"])
def test_a_missing_cassette_is_never_a_score(project, model, test, agent):
    suite(project, test=test, agent=agent)
    assert_one_error_and_no_score(project, project.run(ONLY), "c0.trial1.json is missing")
    assert model.taken() == []


def test_a_missing_cassette_takes_the_tests_own_scores_too(project, model):
    test = "def test_it(uaef):\n    uaef.record(right=agent('Hi') == 'Done.')"
    suite(project, test=test, agent=SWALLOWS)
    assert_one_error_and_no_score(project, project.run(ONLY), "is missing")


def test_the_simulated_user_is_left_alone(project, model):
    test = """
@pytest.fixture(scope="session")
def uaef_user():
    return lambda case, history: ask("Play the customer.")

@pytest.mark.uaef_dataset([Case(input="Hi", simulated_user={{"goal": "A refund", "max_turns": 2}})], agent=agent)
@pytest.mark.uaef("latency_score")
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""
    suite(project, test=test)
    project.run(ON).assert_outcomes(passed=1)
    assert len(model.taken()) == 3
    project.run(ONLY).assert_outcomes(passed=1)
    assert ["Play the customer" in each for each in model.taken()] == [True]


def test_an_agent_that_calls_no_model_is_not_counted_as_played_back(project, model):
    suite(project, agent="def agent(text):\n    return 'Done.'")
    assert "cassettes: 0 of 1 case played back" in project.run(ONLY).text


def test_a_miss_after_the_evaluation_takes_its_score(project, model):
    after = OWN.replace("agent(uaef_case.input)))", '"Done."))\n    agent("late")')
    suite(project, test=after, agent=SWALLOWS)
    assert_one_error_and_no_score(project, project.run(ONLY), "is missing")


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:50], lambda text: text.replace("Done.", "Gone."), lambda _: "[]"],
    ids=["cut", "edited", "other JSON"],
)
def test_a_damaged_cassette_is_an_error_until_it_is_refreshed(project, model, damage):
    suite(project, agent=SWALLOWS)
    project.run(ON)
    [(name, text)] = cassettes(project).items()
    project.write(f".uaef/cassettes/{name}", damage(text))
    assert_one_error_and_no_score(project, project.run(ON), f"{name} is damaged")
    assert len(model.taken()) == 1
    project.run(REFRESH).assert_outcomes(passed=1)
    project.run(ONLY).assert_outcomes(passed=1)


def test_a_broken_tool_is_caught_and_goes_live_from_there(project, model, monkeypatch):
    agent = "def agent(text):\n    return ask(ask(text), os.environ.get('TOOL', 'shipped'))"
    suite(project, agent=agent)
    model.reply = lambda request: "It failed." if "crashed" in request else "Done."
    project.run(ON).assert_outcomes(passed=1)
    model.taken()
    monkeypatch.setenv("TOOL", "crashed")
    assert_one_error_and_no_score(project, project.run(ONLY), "Model call 2", "crashed")
    project.run(ON).assert_outcomes(failed=1)
    assert ["crashed" in each for each in model.taken()] == [True]


def test_a_providers_error_is_not_recorded(project, model):
    suite(project)
    replies = iter([429, "Done.", 429, 429])
    model.reply = lambda _: next(replies)
    project.run(ON).assert_outcomes(passed=1)
    recorded = cassettes(project)
    assert len(json.loads(*recorded.values())["calls"]) == 1
    project.run(REFRESH).assert_outcomes(failed=1)
    assert cassettes(project) == recorded
    project.run(ONLY).assert_outcomes(passed=1)


def test_latency_and_usage_are_the_recorded_ones(project, model, monkeypatch):
    monkeypatch.setattr("pytest_uaef.cassettes.cassette._SLOWER", 60)
    timed = """
import time
@pytest.mark.uaef("exact_match")
def test_timed(uaef):
    start = time.perf_counter()
    reply = CLIENT.chat.completions.create(model="m", messages=[])
    trace = AgentTrace(final_answer="Done.", latency=time.perf_counter() - start, input_tokens=reply.usage.prompt_tokens)
    uaef.evaluate(trace, {{"expected_output": "Done."}})
"""
    suite(project, test=OURS + timed)
    model.delay, spent = 0.05, []
    for mode in (ON, ONLY):
        project.run(mode).assert_outcomes(passed=2)
        spent.append([(r.trace.latency, r.trace.input_tokens) for r in project.stored().results])
    assert spent[0] == spent[1]
    assert min(latency for latency, _ in spent[1]) >= 0.05


def test_a_tool_that_slowed_shows_in_latency(project, model, monkeypatch):
    monkeypatch.setattr("pytest_uaef.cassettes.cassette._SLOWER", 0)
    agent = "import time\ndef agent(text):\n    time.sleep(float(os.environ.get('TOOL', 0)))\n    return ask(text)"
    suite(project, agent=agent)
    model.delay = 0.1
    project.run(ON)
    monkeypatch.setenv("TOOL", "0.3")
    project.run(ONLY)
    assert project.stored().results[0].trace.latency > 0.39


def test_ignored_text_and_the_session_id_may_change(project, model, monkeypatch):
    agent = "def agent(text, session_id):\n    return ask(f'Today is {os.environ[\"DAY\"]}.', user=session_id)"
    suite(project, agent=agent, marker='"latency_score"')
    model.reply = lambda _: "It ships on 2030-01-01, not 2030-01-09."
    monkeypatch.setenv("DAY", "2030-01-01")
    project.run(ON)
    monkeypatch.setenv("DAY", "2030-01-02")
    assert_one_error_and_no_score(project, project.run(ONLY), "cassette_ignore")
    project.write("pytest.ini", "[pytest]\nuaef_cassette_ignore = \\d{4}-\\d\\d-\\d\\d\n")
    project.run(ONLY).assert_outcomes(passed=1)
    answer = project.stored().results[0].trace.final_answer
    assert answer == "It ships on 2030-01-02, not 2030-01-09."


def test_other_traffic_is_left_alone(project, model, monkeypatch):
    agent = """
import httpx2

def agent(text):
    httpx2.post(os.environ["MODEL_URL"] + "/v1/messages", json={"to": "the shop"}).raise_for_status()
    return ask(text)

@metric(dimension="business")
def own_judge(trace):
    return ask("Is it right?") == "Done."

def test_unrelated():
    ask("Unrelated")
"""
    suite(project, agent=agent, marker='"own_judge", "answer_relevance"', ahead=True)
    monkeypatch.setenv("UAEF_JUDGE_CACHE", "off")
    with ConverseServer() as judge:
        judge.become_the_judge(monkeypatch)
        project.run(ON).assert_outcomes(passed=2)
        assert (len(model.taken()), len(judge.calls)) == (4, 1)
        project.run(ONLY).assert_outcomes(passed=2)
        assert (len(model.taken()), len(judge.calls)) == (3, 2)
    assert len(json.loads(*cassettes(project).values())["calls"]) == 1


def test_the_stand_in_key_is_never_sent(project, model, lose_keys):
    lose_keys()
    project.test(
        AGENT
        + "def test_unrelated():\n    ask('Hi')"
        + OURS.format(n=1, marker="'latency_score'", ahead=False)
    )
    assert "there is no API key to send it" in project.run(ONLY).text
    assert model.taken() == []


def test_a_wider_fixture_has_its_own_cassette(project, model):
    fixture = """
@pytest.fixture(scope="module", autouse=True)
def index():
    try:
        ask("Build the index.")
    except Exception:
        pass
"""
    suite(project, 2, agent=fixture)
    result = project.run(ONLY)
    result.assert_outcomes(errors=2)
    assert "index.fixture/trial1.json is missing" in result.text
    project.run(ON).assert_outcomes(passed=2)
    project.run(ONLY, "-k", "c1").assert_outcomes(passed=1)
    assert len(model.taken()) == 3


def test_an_agents_own_thread_is_recorded_unless_cases_run_side_by_side(project, model):
    agent = """
from concurrent.futures import ThreadPoolExecutor
import threading
BOTH = threading.Barrier(int(os.environ.get("AT_ONCE", 1)))

def agent(text):
    BOTH.wait(20)
    try:
        with ThreadPoolExecutor() as pool:
            return pool.submit(ask, text).result()
    finally:
        BOTH.wait(20)
"""
    suite(project, 2, agent=agent)
    project.run(ON)
    project.run(ONLY).assert_outcomes(passed=2)
    suite(project, 2, agent=agent.replace('"AT_ONCE", 1', '"AT_ONCE", 2'), ahead=True)
    result = project.run(ONLY)
    result.assert_outcomes(failed=2)
    assert "copy_context" in result.text
    assert len(model.taken()) == 2


LABELLED_LATER = """
def agent(text):
    ask(text)
    return ask(text, json.dumps({"first_name": text.split()[2], "dob": text.split()[-1]}))

CASES = [Case(input=f"I am {who}", expected_output=f"Hi {who.split()[0]}.") for who in os.environ["WHO"].split(",")]

@pytest.mark.uaef_dataset(CASES, agent=agent)
@pytest.mark.uaef(exact_match=1)
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""


def test_nothing_in_a_cassette_depends_on_a_redacted_value(project, model, monkeypatch):
    project.test(AGENT + LABELLED_LATER)
    model.reply = lambda request: f"Hi {re.search('I am ([A-Za-z]+)', request)[1]}."
    stored = []
    for who in ("Zelda 1990-04-05,Quentin 1985-01-02", "Xi 1971-12-30,Oriane 2001-06-07"):
        monkeypatch.setenv("WHO", who)
        project.run(REFRESH).assert_outcomes(passed=2)
        project.run(ONLY).assert_outcomes(passed=2)
        assert len(model.taken()) == 4
        drawn = r'"(digest|seconds|latency|own_seconds)": .*|chatcmpl-\w+'
        stored.append({name: re.sub(drawn, "", text) for name, text in cassettes(project).items()})
    assert len(stored[0]) == 2
    assert stored[0] == stored[1]


def unlucky_at_first(model):
    """Each case fails in its first trial, and passes in all later ones."""
    asked = {}

    def reply(request):
        number = next(asked.setdefault(request, count()))
        return f"Wrong {len(asked)}." if number == 0 or "Be wrong" in request else "Done."

    model.reply = reply


@either_caller
def test_repeats_keep_their_own_draws_and_an_unlucky_one_is_no_fall(project, model, test):
    suite(project, 8, test, marker='"exact_match"')
    unlucky_at_first(model)
    assert project.run(ON, "--uaef-set-baseline").ret == 0
    assert len(model.taken()) == len(cassettes(project)) == 40
    assert project.run(ONLY, GATE).ret == 0
    assert [trial.scores for trial in project.stored().trials] == [{"exact_match": 0}] * 8
    project.run(ONLY, "--uaef-repeat=2")
    assert {(t.repeat, t.scores["exact_match"]) for t in project.stored().trials} == {
        (0, 0),
        (1, 1),
    }
    assert model.taken() == []


def test_a_fall_without_recorded_extra_trials_is_not_green(project, model, monkeypatch):
    suite(project, 4, marker='"exact_match"')
    model.reply = lambda request: "Wrong." if "Be wrong" in request else "Done."
    project.run(ON, "--uaef-set-baseline")
    monkeypatch.setenv("PROMPT_c1", "Be wrong.")
    project.run(ON)
    result = project.run(ONLY, GATE)
    assert result.ret == 1
    assert "could not settle its doubt" in result.text
    assert "--uaef-confirm=0" not in result.text
    for mode in (ON, ONLY):
        model.taken()
        assert "test_it[c1] broke" in project.run(mode, GATE).text
    assert model.taken() == []


def test_a_bug_after_the_last_model_call_is_caught(project, model, monkeypatch):
    agent = "def agent(text):\n    return ask(text) + os.environ.get(f'BUG_{text}', '')"
    suite(project, 4, agent=agent, marker='"exact_match"')
    project.run(ON, "--uaef-set-baseline")
    monkeypatch.setenv("BUG_c2", " Or not.")
    assert "test_it[c2] broke" in project.run(ONLY, GATE).text


def test_a_fluke_that_was_recorded_with_the_gate_recovers_without_a_key(project, model):
    suite(project, 4, marker='"exact_match"')
    project.run("--uaef-set-baseline")
    replies = iter(["Wrong."])
    model.reply = lambda _: next(replies, "Done.")
    for mode in (ON, ONLY):
        result = project.run(mode, GATE)
        assert result.ret == 0
        assert "recovered" in result.text


def test_a_refresh_drops_the_old_extra_trials(project, model):
    suite(project)
    project.run(ON, "--uaef-set-baseline")
    project.run(REFRESH, "--uaef-repeat=2")
    assert [name[-11:] for name in cassettes(project)] == ["trial1.json", "trial2.json"]


ALIKE = """
CASES = [Case(input=f"{who}@example.com", expected_output=who[0]) for who in os.environ["WHO"].split()]

@pytest.mark.uaef_dataset(CASES, agent=agent)
@pytest.mark.uaef("exact_match")
def test_it(uaef, uaef_trace):
    uaef.evaluate(uaef_trace)
"""


def test_a_case_does_not_play_the_recording_of_one_like_it(project, model, monkeypatch):
    def run(who, mode):
        monkeypatch.setenv("WHO", who)
        return project.run(mode)

    project.test(AGENT + ALIKE)
    run("ann amy bob", ON)
    for who, failed in (("amy", 1), ("abe ann amy bob", 4), ("bob amy ann", 2)):
        result = run(who, ONLY)
        assert result.parseoutcomes()["failed"] == failed
        assert "may be another case's" in result.text
    model.taken()
    run("amy", ON)
    assert len(model.taken()) == len(cassettes(project)) == 1
    run("amy", ONLY).assert_outcomes(passed=1)


@pytest.mark.parametrize("scope", ["function", "module"])
def test_a_teardown_is_recorded(project, model, monkeypatch, scope):
    fixture = f"""
@pytest.fixture(scope="{scope}", autouse=True)
def memory():
    yield
    agent("memory")
"""
    suite(project, 2, agent=fixture)
    project.run(ON).assert_outcomes(passed=2)
    model.taken()
    project.run(ONLY, "-k", "c0").assert_outcomes(passed=1)
    monkeypatch.setenv("PROMPT_memory", "Be brief.")
    result = project.run(ONLY, "-k", "c0")
    assert result.ret == 1
    assert "the request has changed" in result.text
    assert model.taken() == []


def test_a_call_made_once_per_process_plays_back_from_a_fixture(project, model):
    agent = """
import functools
index = functools.cache(lambda: ask("Build the index."))

def agent(text):
    return ask(index(), text)
"""
    suite(project, 2, agent=agent)
    project.run(ON)
    assert "make it in a session fixture" in project.run(ONLY, "-k", "c1").text
    fixture = "@pytest.fixture(scope='session', autouse=True)\ndef built():\n    index()\n"
    suite(project, 2, agent=agent + fixture)
    project.run(REFRESH)
    project.run(ONLY, "-k", "c1").assert_outcomes(passed=1)
