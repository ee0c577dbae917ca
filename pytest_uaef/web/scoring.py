"""The form that starts a run, and the page that follows it."""

from collections.abc import Sequence
from contextlib import closing
from copy import copy
from typing import Any

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug import Response
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import RequestEntityTooLarge

from pytest_uaef.adapters import resolve_adapter
from pytest_uaef.adapters.registry import BUILT_IN
from pytest_uaef.agents import as_agent
from pytest_uaef.agents.conversation import check_inputs
from pytest_uaef.agents.stubs.cases import check_stubs
from pytest_uaef.datasets import load_dataset
from pytest_uaef.errors import ConfigError, DatasetError, UaefError
from pytest_uaef.judge import make_judge
from pytest_uaef.metrics.registry import all_metrics, by_dimension
from pytest_uaef.models import Case
from pytest_uaef.session.batch import Batch
from pytest_uaef.session.samples import (
    Sample,
    describe_untraced,
    match_traces_to_cases,
    read_traces,
)
from pytest_uaef.settings import load_settings
from pytest_uaef.web.jobs import Job
from pytest_uaef.web.pages import Page, form_field, render
from pytest_uaef.web.running import LiveAgent, Work
from pytest_uaef.web.uploads import LIMITS, Upload, saved, with_uploaded_traces
from pytest_uaef.web.workspace import without_side_effects, workspace

routes = Blueprint("scoring", __name__)

_COLUMNS = {
    "id": "Id",
    "input": "Input",
    "expected_output": "Expected answer",
    "expected_tool_calls": "Expected calls",
}


def _baselines() -> dict[str, str]:
    """The references on offer. Any other could be the path of a file."""
    offered = {"": "Nothing", "baseline": "The marked baseline", "latest": "The latest run"}
    own = workspace().settings.baseline
    return offered | ({own: offered.get(own, own)} if own else {})


@routes.get("/score")
def form(kept: "MultiDict[str, str] | None" = None, problem: str | None = None) -> Page:
    settings = workspace().settings
    metrics = by_dimension(each for each in all_metrics().values() if each.is_available)
    return render(
        "ui/score.html",
        400 if problem else 200,
        problem=problem,
        form=kept or MultiDict({"baseline": settings.baseline or ""}),
        settings=settings,
        metrics=metrics,
        adapters=sorted(BUILT_IN),
        baselines=_baselines(),
        columns=_COLUMNS,
        limits=LIMITS,
    )


@routes.post("/score")
def start() -> Page | Response:
    """All that can be checked is checked here, while the form is still open."""
    try:
        given = _given()
        batch = _batch(given)
        fields = request.files.getlist("dataset")[:1], request.files.getlist("traces")
        with saved(*fields) as (datasets, traces):
            dataset = datasets[0].name if datasets else None
            cases = _cases(datasets[0]) if datasets else []
            live = form_field("agent")
            source = (
                _live(batch, cases, traces) if live else _recorded(batch, cases, traces, dataset)
            )
    except RequestEntityTooLarge:
        hint = "Split it, or use `uaef score`."
        return form(problem=f"The page takes at most {LIMITS} at a time. {hint}")[0], 413
    except UaefError as error:
        return form(request.form, str(error))
    job = workspace().jobs.start(dataset or "traces", Work(batch, given, source, cases, dataset).do)
    return redirect(url_for(".progress", job_id=job.id), 303)


def _given() -> dict[str, Any]:
    typed = {name: text for name in ("run", "experiment", "judge") if (text := form_field(name))}
    return {**workspace().given, **typed}


def _batch(given: dict[str, Any]) -> Batch:
    if (baseline := request.form.get("baseline", "")) not in _baselines():
        raise ConfigError("Choose what to compare with from the list.")
    settings = without_side_effects(load_settings(given))
    settings.baseline = baseline or None
    metrics, floors = request.form.getlist("metric"), {}
    for name in metrics:
        if text := form_field(f"floor-{name}"):
            try:
                floors[name] = float(text)
            except ValueError:
                raise ConfigError(f"The floor of {name} must be a number from 0 to 1.") from None
    return Batch.open(settings, given, metrics, floors)


def _cases(dataset: Upload) -> list[Case]:
    columns = {name: text for name in _COLUMNS if (text := form_field(f"column-{name}"))}
    return load_dataset(dataset.path, columns, form_field("sheet"))


def _live(batch: Batch, cases: Sequence[Case], traces: Sequence[Upload]) -> LiveAgent:
    agent = as_agent(form_field("agent"), batch.scorer.settings)
    if traces:
        raise ConfigError("Give either traces or an agent, not both.")
    if not cases:
        raise ConfigError("An agent needs questions. Choose a dataset.")
    for case in cases:
        check_inputs(case)
        check_stubs(case, agent)
        if case.expected_state is not None:
            raise DatasetError(
                f"The case {case.id!r} has expected_state, and the page cannot take a snapshot. "
                "Run it in pytest, with the uaef_state fixture."
            )
    if any(case.simulated_user for case in cases):
        with closing(make_judge(None, batch.scorer.settings)) as judge:
            judge.check()
    return LiveAgent(agent, resolve_adapter(form_field("adapter")))


def _recorded(
    batch: Batch, cases: Sequence[Case], traces: Sequence[Upload], dataset: str | None
) -> list[Sample]:
    adapter = resolve_adapter(form_field("adapter"))
    cases, loose = with_uploaded_traces(cases, traces)
    recorded = [each for name, path in loose for each in read_traces([path], name, adapter)]
    if not (samples := match_traces_to_cases(recorded, cases, dataset, adapter)):
        raise ConfigError(
            "There is nothing to score. Choose trace files, or a dataset whose cases carry "
            "traces, or a dataset and an agent."
        )
    gap = describe_untraced(cases, samples, batch.session.redactor)
    if gap and not form_field("partial"):
        raise DatasetError(
            f'There is {gap}. If that is meant, tick "Leave out cases with no trace".'
        )
    return samples


def _job(job_id: str) -> Job:
    return workspace().jobs.by_id.get(job_id) or abort(404)


@routes.get("/jobs/<job_id>")
def progress(job_id: str) -> Page | Response:
    job = copy(_job(job_id))  # It may end while its page is drawn.
    if job.run_id:
        return redirect(url_for("runs.section", run_id=job.run_id, name="overview"))
    return render("ui/job.html", job=job)


@routes.post("/jobs/<job_id>/stop")
def stop(job_id: str) -> Response:
    _job(job_id).stopping = True
    return redirect(url_for(".progress", job_id=job_id), 303)
