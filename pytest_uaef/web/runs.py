"""The list of runs, and each run's report a section at a time."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug import Response

from pytest_uaef.models import CaseKey, RunHeader, digest
from pytest_uaef.report.text import printable
from pytest_uaef.store.redaction import RunRedactor
from pytest_uaef.web.pages import Page, has_words, paged, render
from pytest_uaef.web.workspace import NO_BASELINE, Opened, workspace

routes = Blueprint("runs", __name__)

_FILTERS: dict[str, Callable[[RunHeader], list[str]]] = {
    "framework": lambda run: [name] if (name := run.agent_design.framework) else [],
    "dataset": lambda run: run.datasets,
    "experiment": lambda run: [run.experiment],
}


@routes.get("/")
def listing(problem: str | None = None) -> Page:
    space = workspace()
    stored, damaged = space.refresh()
    runs = list(map(_redacted, stored))
    shown = paged(list(filter(_is_wanted, runs)))
    marked, errors = space.store.baselines(shown.items)
    choices = {
        name: sorted({printable(value) for run in runs for value in values(run)})
        for name, values in _FILTERS.items()
    }
    return render(
        "ui/runs.html",
        400 if problem else 200,
        problem=problem,
        store=str(space.store),
        any_runs=bool(runs),
        runs=shown,
        choices=choices,
        marked=marked,
        damaged=list(dict.fromkeys(map(str, [*damaged.values(), *errors]))),
        jobs=space.jobs.active,
    )


def _redacted(run: RunHeader) -> RunHeader:
    """As in a report, what was stored with its personal data is shown without."""
    settings = workspace().settings
    return RunRedactor(settings).header(run) if run.settings.get("keep_pii") else run


def _is_wanted(run: RunHeader) -> bool:
    texts = run.name, run.git_commit or "", run.agent_design.model or ""
    return has_words(request.args.get("q", ""), *texts) and all(
        wanted in map(printable, values(run))
        for name, values in _FILTERS.items()
        if (wanted := request.args.get(name))
    )


@routes.get("/compare")
def compare() -> Page | Response:
    ids = set(request.args.getlist("run"))
    if len(ids) != 2:
        return listing(f"Tick two runs to compare, not {len(ids)}. The older is the baseline.")
    older, newer = sorted(map(workspace().header, ids), key=lambda run: run.created_at)
    return redirect(url_for(".section", run_id=newer.id, name="overview", baseline=older.id))


class _Links:
    """The addresses that the report's templates ask for. Each keeps the chosen baseline."""

    def __init__(self, run_id: str) -> None:
        self._kept: dict[str, Any] = {"run_id": run_id, "baseline": _baseline()}

    def section(self, name: str) -> str:
        return url_for("runs.section", name=name, **self._kept)

    def case(self, key: CaseKey, **filters: Any) -> str:
        return url_for("runs.case", name=digest(key), **self._kept, **filters)

    def search(self, words: str | None = None, **filters: Any) -> str:
        return url_for("runs.cases", q=words, **self._kept, **filters)


def _baseline() -> str | None:
    return request.args.get("baseline") or None


def _run_page(template: str, opened: Opened, section: str, **values: Any) -> Page:
    links = _Links(opened.report.run.id)
    return render(template, **opened.sections, links=links, section=section, **values)


@routes.get("/runs/<run_id>/<name>")
def section(run_id: str, name: str) -> Page:
    space = workspace()
    opened = space.opened(run_id, _baseline(), fresh=name == "overview")
    if name == "overview":
        others = [run for run in space.listing.runs if run.id != run_id]
        marked, _ = space.store.baselines([opened.report.run])
        return _run_page(
            "ui/overview.html", opened, name, others=others, marked=marked, no_baseline=NO_BASELINE
        )
    templates = {
        f"dimension-{n + 1}": "dimensions" for n in range(len(opened.sections["dimensions"]))
    }
    own = ["safety", "trends", "design", *(["comparison"] if opened.report.comparison else [])]
    if name not in (*templates, *own):
        abort(404)
    return _run_page("ui/run.html", opened, name, shown=f"{templates.get(name, name)}.html")


def _found(opened: Opened) -> tuple[list[CaseKey], dict[str, str | None]]:
    """The cases that the address asks for, and its filters."""
    words, status = request.args.get("q", ""), request.args.get("status", "")
    # A long cause comes from the overview cut short.
    sought = words.removesuffix("...")
    keys = [
        key
        for key, (labels, texts) in opened.index.items()
        if (not status or status in labels) and (not sought or has_words(sought, *texts))
    ]
    return keys, {"q": words or None, "status": status or None}


@routes.get("/runs/<run_id>/cases")
def cases(run_id: str) -> Page:
    opened = workspace().opened(run_id, _baseline())
    keys, filters = _found(opened)
    statuses = list(dict.fromkeys(label for labels, _ in opened.index.values() for label in labels))
    values = {"found": paged(keys), "filters": filters, "statuses": statuses}
    return _run_page("ui/cases.html", opened, "cases", cases=opened.cases, **values)


@routes.get("/runs/<run_id>/cases/<name>")
def case(run_id: str, name: str) -> Page:
    opened = workspace().opened(run_id, _baseline())
    if (key := opened.keys.get(name)) is None:
        abort(404)
    keys, filters = _found(opened)
    at = keys.index(key) if key in keys else None
    previous, following = (
        keys[at + step] if at is not None and 0 <= at + step < len(keys) else None
        for step in (-1, 1)
    )
    values = {"previous": previous, "next": following, "filters": filters}
    return _run_page("ui/case.html", opened, "cases", view=opened.cases.view(key)[1], **values)


@routes.post("/runs/<run_id>/baseline")
def mark(run_id: str) -> Response:
    workspace().mark(run_id)
    return redirect(_Links(run_id).section("overview"), 303)
