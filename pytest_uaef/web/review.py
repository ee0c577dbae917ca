"""The review queue: its list, an item with its label, and the case that an item makes.

The reviewer's name and the choice to hide the scores travel in the address.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flask import Blueprint, redirect, request, url_for
from werkzeug import Response

from pytest_uaef._util.text import join_truncated
from pytest_uaef.errors import UaefError
from pytest_uaef.models import ScoringConfig
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.report.case_view import Side, case_view
from pytest_uaef.review import ReviewError, ReviewItem
from pytest_uaef.review.appending import append_case
from pytest_uaef.review.cases import case_of, placeholders
from pytest_uaef.review.sheet import expected, read_score
from pytest_uaef.session.record import make_trial
from pytest_uaef.web.pages import Page, form_field, paged, render
from pytest_uaef.web.workspace import workspace

routes = Blueprint("review", __name__, url_prefix="/review")


def _view() -> dict[str, Any]:
    reviewer = form_field("reviewer") or request.args.get("reviewer", "").strip()
    return {"reviewer": reviewer or None, "blind": request.args.get("blind") or None}


def _waiting(*, pending: bool = True) -> list[ReviewItem]:
    view = _view()
    items = workspace().queue.items(pending=pending, reviewer=view["reviewer"])
    # The usual order would tell which ones the judge failed.
    return sorted(items, key=lambda item: item.id) if view["blind"] else items


@routes.get("/")
def queue() -> Page:
    items, problem = [], None
    try:
        items = _waiting(pending=not request.args.get("all"))
    except ReviewError as error:
        problem = str(error)
    values = {"items": paged(items), "view": _view(), "problem": problem}
    return render("ui/queue.html", 400 if problem else 200, **values)


@routes.post("/runs/<run_id>")
def add(run_id: str) -> Response:
    if not (sample := form_field("sample") or "0").isdecimal() or len(sample) > 9:
        raise ReviewError("The sample must be a whole number, such as 30.")
    added = workspace().queue.add_run(workspace().load(run_id), sample=int(sample))
    return redirect(url_for(".queue", queued=len(added)), 303)


@routes.get("/<item_id>")
def item(item_id: str, problem: str | None = None) -> Page:
    queue, view = workspace().queue, _view()
    found = queue.get(item_id)
    result, labels = queue.result(found), found.labels
    if view["blind"]:
        # The judge's quotes go with its scores, or the highlights would show them.
        result.scores, labels = {}, []
    result.scores = {name: s for name, s in result.scores.items() if s.status != "skipped"}
    trial = make_trial([result], ScoringConfig(), alone=False)
    return render(
        "ui/item.html",
        400 if problem else 200,
        problem=problem,
        item=found,
        side=case_view(Side("", trial, (), [result], None)).now,
        failure=result.trace.error,
        expected=expected(result),
        labels=labels,
        metrics=list(dict.fromkeys([*found.wanted, OVERALL])),
        view=view,
    )


@routes.post("/<item_id>/label")
def label(item_id: str) -> Page | Response:
    try:
        scores = {
            name.removeprefix("score-"): read_score(text)
            for name, text in request.form.items()
            if name.startswith("score-") and text
        }
        reviewer, note = form_field("reviewer") or "", form_field("note") or ""
        saved = workspace().queue.label(item_id, reviewer, scores, note)
    except UaefError as error:
        return item(item_id, str(error))
    view: dict[str, Any] = _view() | {"saved": saved.item}
    if waiting := _waiting():
        return redirect(url_for(".item", item_id=waiting[0].id, **view), 303)
    return redirect(url_for(".queue", **view), 303)


@routes.post("/<item_id>/case")
def case(item_id: str) -> Page | Response:
    queue = workspace().queue
    found = queue.get(item_id)
    try:
        made = case_of(
            queue,
            found,
            id=form_field("case_id"),
            expected_output=form_field("expected_output"),
            expected_calls=form_field("expected_calls"),
            accept=bool(form_field("accept")),
        )
        with TemporaryDirectory() as folder:
            append_case(path := Path(folder, "case.yaml"), made)
            text = path.read_bytes()
    except UaefError as error:
        return item(item_id, str(error))
    if left := placeholders(made):
        text = f"# Put test values in place of {join_truncated(left)}.\n".encode() + text
    response = Response(text, mimetype="application/yaml")
    response.headers.set("Content-Disposition", "attachment", filename=f"case-{found.id}.yaml")
    return response
