"""Starting a run from the form, over plain HTTP."""

import gzip
import json
import tempfile
import threading

from tests.web.site import CASES, TRACES, Site


def scores(run):
    return {trial.case_id: trial.scores.get("exact_match") for trial in run.trials}


def test_an_upload_is_scored_as_the_command_scores_it(store, site, project):
    page = site.score(run="page", **{"floor-exact_match": "1"})
    assert "Failed page" in page.text
    assert "exact_match 0.667" in page.text
    for name, text in {**TRACES, "cases.csv": CASES}.items():
        project.write(f"data/{name}", text)
    project.uaef("score", "data", "--dataset=data/cases.csv", "--floor=exact_match=1", "--run=cli")
    ours, theirs = store.load("page"), store.load("cli")
    assert (ours.trials, ours.failures) == (theirs.trials, theirs.failures)
    assert ours.datasets == theirs.datasets == ["cases.csv"]


def test_a_second_run_is_compared(site):
    site.score()
    wrong = {name: text.replace("answer 0", "guess") for name, text in TRACES.items()}
    assert "Failed run-2 against run-1" in site.score(traces=wrong, baseline="latest").text


def test_settings_for_builds_do_nothing_here(site, project):
    project.write("uaef_config.yaml", "set_baseline: true\nreport: [out.md]\nexplain: true\n")
    other = Site()
    page = other.score()
    other.close()
    assert ("Passed" in page.text, "reading" in page.text) == (True, False)
    assert (site.store.marked("default"), (project.path / "out.md").exists()) == (None, False)


def test_named_columns_and_a_gzipped_trace(site):
    dataset = "Nr;Frage;Antwort\r\nrückgabe;question 0;answer 0\r\nc1;question 1;answer 1\r\n"
    traces = {"rückgabe.json.gz": gzip.compress(json.dumps("answer 0").encode())}
    columns = {"column-id": "Nr", "column-input": "Frage", "column-expected_output": "Antwort"}
    site.score(dataset.encode("utf-8-sig"), traces, partial="1", **columns)
    run = site.store.load("run-1")
    assert (scores(run), run.status) == ({"rückgabe": 1}, "narrowed")
    assert run.results[0].trace.messages[0].content == "question 0"


def test_a_trace_column_means_only_uploads(site, project):
    on_disk = project.write("private.json", TRACES["c0.json"])

    def dataset(*paths):
        rows = (f"n{n},question 0,answer 0,{path}\n" for n, path in enumerate(paths))
        return "id,input,expected_output,trace\n" + "".join(rows)

    for path in (on_disk, "private.json", f"../..{on_disk}", "0.csv"):
        assert "reads no file that was not uploaded" in site.start(dataset(path), {}).text
    uploaded = {"private.json": TRACES["c1.json"]}
    assert "several trace" in site.start(dataset("a/private.json", on_disk), uploaded).text
    site.score(dataset(on_disk), uploaded)
    assert scores(site.store.load("latest")) == {"n0": 0}


def test_a_files_name_does_not_choose_where_it_lands(site, project, monkeypatch):
    (scratch := project.path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    names = ["../c0.json", f"{project.path}/c1.json", f"{'x' * 300}.json"]
    site.score(CASES, dict(zip(names, TRACES.values(), strict=True)), "../../cases.csv")
    run = site.store.load("latest")
    assert (scores(run), run.datasets) == ({"c0": 1, "c1": 1, "c2": 0}, ["cases.csv"])
    assert not [*scratch.iterdir(), *project.path.glob("c*")]


BAD = [
    ({"dataset": b"id,input\nc0,caf\xe9\n"}, "cases.csv, line 2: not UTF-8"),
    ({"traces": {"c0.json": '{"messages": ['}}, "c0.json: "),
    ({"traces": {"c0.json": TRACES["c0.json"]}}, "no trace for 2 cases"),
    ({"traces": {"stray.json": '"Hi"'}}, "stray cannot be paired with cases.csv"),
    ({"dataset": None, "traces": {}}, "nothing to score"),
    ({"agent": "my agent", "traces": {}}, "starts with http://"),
    ({"metric": "exact_mach"}, "Did you mean"),
    ({"floor-exact_match": "high"}, "from 0 to 1"),
    ({"floor-exact_match": "2"}, "from 0 to 1"),
    ({"baseline": "baseline"}, "has no baseline"),
    ({"run": "latest"}, "choose another name"),
    ({"metric": "answer_relevance", "judge": "oracle"}, "is not a judge"),
]


def test_bad_input_is_explained_and_the_form_kept(site, server):
    for fields, words in [*BAD, ({"agent": server.url}, "not both")]:
        page = site.start(experiment="kept <here>", **fields)
        assert (page.status, words in page.text) == (400, True), page.text[:300]
        assert 'value="kept &lt;here&gt;"' in page.body
        assert "uaef-upload" not in page.body
    assert site.store.listing().runs == []


def test_an_upload_past_the_limit(project, monkeypatch):
    monkeypatch.setattr("pytest_uaef.web.server.MOST_BYTES", 100)
    small = Site()
    page = small.start()
    small.close()
    assert (page.status, "at most 100 MiB" in page.text) == (413, True)


def test_a_judge_that_cannot_be_used_stores_nothing(site, project, server, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    project.write("c0.json", TRACES["c0.json"])
    status, output = project.uaef("score", "c0.json", "-m", "answer_relevance")
    assert (status, "needs AWS credentials" in output, "openai:" in output) == (2, True, True)
    assert "needs AWS credentials" in site.start(metric="answer_relevance").text
    assert (site.store.listing().runs, server.requests) == ([], [])


def test_a_store_that_fails_says_where_the_run_is(aws, cloud):
    site = Site()
    cloud.fault = lambda request: request.action == "PutObject" and "AccessDenied"
    page = site.score()
    site.close()
    assert "Send it later with: uaef copy" in page.text


def test_an_agent_is_asked_side_by_side_under_the_cap(site, server, monkeypatch):
    monkeypatch.setenv("UAEF_CONCURRENCY", "2")
    pair, busy, counts = threading.Barrier(2, timeout=10), set(), []

    def answer(call):
        busy.add(question := call.json["query"])
        pair.wait()
        counts.append(len(busy))
        pair.wait()
        busy.remove(question)
        call.reply(question.replace("question", "answer"), 500 if "3" in question else 200)

    server.answer = answer
    page = site.score(CASES + "c3,question 3,answer 3\n", {}, agent=server.url)
    assert scores(site.store.load("run-1")) == {"c0": 1, "c1": 1, "c2": 1, "c3": None}
    assert (counts, "1 of 4 trials ended in an error" in page.text) == ([2] * 4, True)


def test_stubs_are_refused_before_a_remote_agent_is_asked(site, server):
    cases = "input,tool_stubs\nGo,{'refund': {}}\n"
    page = site.score(cases, {}, agent=server.url)
    assert ("the agent is remote" in page.text, server.requests) == (True, [])


def test_stopping_asks_no_more_and_keeps_the_answers(site, server, monkeypatch):
    monkeypatch.setenv("UAEF_CONCURRENCY", "1")
    asked, gate = threading.Event(), threading.Event()
    server.answer = lambda call: (asked.set(), gate.wait(10), call.reply("answer 0"))
    monkeypatch.setenv("UAEF_LLM_BASE_URL", server.url)
    judged = {"metric": "answer_relevance", "judge": "openai:judge"}
    job = site.start(traces={}, agent=server.url, **judged)
    assert asked.wait(10)
    assert "Waiting for an earlier run" in (second := site.start()).text
    third = site.start(name="more.csv")
    assert len(site.get().links("A run of .*csv is .*")) == 3
    assert all("Stopping" in site.post(f"{each.url}/stop").text for each in (job, third))
    gate.set()
    said = "incomplete: stopped, with 1 of 3 cases answered; not scored: answer_relevance"
    assert said in site.awaited(job).text
    assert [r.trace.final_answer for r in site.store.load("run-1").results] == ["answer 0"]
    assert "Passed run-2" in site.awaited(second).text
    assert "nothing was stored" in site.awaited(third).text
    assert len(server.requests) == 1
