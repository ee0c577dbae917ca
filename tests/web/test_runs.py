"""Listing, opening and comparing runs, over plain HTTP."""

import re

from pytest_uaef.store.results import StoredResults
from tests.report.runs import unpacked
from tests.store.runs import made
from tests.web.site import Site


def test_filter_compare_and_mark(store, site):
    old = site.shop("run-old", "langgraph", ["a.csv", "b.csv"], cases=4)
    new = site.shop("run-new", "strands", ["b.csv"], cases=4, broken=4)

    def listed(query):
        return list(site.get(f"?{query}").links("run-.*"))

    assert listed("") == listed("dataset=b.csv") == ["run-new", "run-old"]
    assert listed("dataset=a.csv") == listed("framework=langgraph") == ["run-old"]
    assert listed("q=NEW") == ["run-new"]
    assert listed("dataset=a.csv&framework=strands") == []
    assert "Tick two runs" in site.get(f"compare?run={old.id}").text
    compared = site.get(f"compare?run={new.id}&run={old.id}")
    assert "Failed run-new against run-old" in compared.text
    assert "Leading cause no longer calls refund" in compared.text
    assert "first difference" in site.get(compared.links("c0")["c0"]).text
    assert "the baseline of default" in site.post(f"runs/{new.id}/baseline").text
    assert store.marked("default").id == new.id


def test_every_section_is_the_reports_own(site, project):
    site.shop("old", metrics=["safety_score"])
    site.shop("new", broken=8, model="large", metrics=["safety_score"])
    project.uaef("report", "new", "--baseline", "old", "-o", "report.html")
    old, new = (site.store.find(name).id for name in ("old", "new"))
    page = site.get(f"runs/{new}/overview?baseline={old}")

    def unlinked(text):
        return re.sub(r' href="[^"]*"', "", text)

    report = unlinked(unpacked(project.path / "report.html"))
    links = page.links("Overview|Comparison|Safety|Trends|Design|Tool Calling|Responsible AI")
    assert len(links) == 7
    for address in links.values():
        (section,) = re.findall(r"(?s)<section .*</section>", site.get(address).body)
        assert unlinked(section) in report
    case = site.get(page.links("c0")["c0"]).body
    assert re.search(r"(?s)<header>.*</section>", case)[0] in report


def test_a_run_opens_with_the_baseline_and_gate_that_it_had(site):
    old = site.shop("old")
    run = site.shop("unused", broken=8, gate="off", baseline=old)
    run = run.model_copy(update={"id": "gated", "baseline_id": old.id, "passed": True})
    site.store.put(run, "new")
    assert "Passed, with the gate off new against old" in site.get("runs/gated/overview").text
    assert "against" not in site.get("runs/gated/overview?baseline=none").text
    assert site.get("runs/gated/comparison?baseline=none").status == 404


def test_lists_are_paged_and_read_no_transcript(site, monkeypatch):
    run = site.shop("long", cases=120, broken=3)
    site.get(f"runs/{run.id}/overview")
    reads, read = [], StoredResults.__getitem__
    monkeypatch.setattr(StoredResults, "__getitem__", lambda *a: reads.append(a) or read(*a))
    first = site.get(f"runs/{run.id}/cases")
    assert list(first.links(r"c\d+"))[:3] == ["c0", "c1", "c2"]
    assert "51 to 100 of 120 cases" in site.get(first.links("Next")["Next"]).text
    assert "101 to 120 of 120" in site.get(f"{first.url}?page=99").text
    assert "1 to 50 of 120" in site.get(f"{first.url}?page=x").text
    failed = site.get(f"{first.url}?status=failed&q=even").links(r"c\d+")
    assert (list(failed), reads) == (["c0", "c2"], [])
    assert site.get(failed["c0"]).links("Next")["Next"] == failed["c2"]
    assert len(reads) == 1


def test_a_growing_experiment_is_read_again(site):
    run = site.store.append(made(1.0))
    assert "1 case" in site.get(f"runs/{run.id}/cases").text
    site.store.append(made(0.5))
    site.get(f"runs/{run.id}/overview")
    assert "2 cases" in site.get(f"runs/{run.id}/cases").text


def test_a_damaged_run_is_named_and_hides_no_other(site, project):
    _, torn = site.shop("broken"), site.shop("torn")
    project.write(".uaef/runs/broken/run.json", "{")
    project.write(".uaef/runs/torn/scores.jsonl", "{")
    page = site.get()
    assert ("run.json" in page.text, list(page.links("torn"))) == (True, ["torn"])
    assert "scores.jsonl, line 1" in site.get(f"runs/{torn.id}/overview").text


def test_a_run_that_kept_personal_data_is_shown_redacted(site):
    keeping = Site(keep_pii=True)
    keeping.close()
    run = keeping.shop("kept", text=" jo@example.com", broken=2, keep_pii=True)
    cases = site.get(f"runs/{run.id}/cases")
    case = site.get(re.search(r'href="([^"]*/cases/\w+)', cases.body)[1])
    assert "[EMAIL_1]" in case.text
    assert "jo@example.com" not in site.get().body + cases.body + case.body
