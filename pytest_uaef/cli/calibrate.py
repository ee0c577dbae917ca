"""`uaef calibrate`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from pytest_uaef._util.text import join_truncated, pluralize, truncate_list
from pytest_uaef.cli.common import add_verbose, settings_from, write
from pytest_uaef.report.text import MORE, Line, aligned, truncate
from pytest_uaef.review import ReviewError, ReviewQueue
from pytest_uaef.review.agreement import Agreement, FloorOutcome
from pytest_uaef.review.calibration import Calibration, Dispute, Version, calibrate
from pytest_uaef.review.examples import write_examples
from pytest_uaef.review.item import GOOD
from pytest_uaef.scoring.verdict import check_fraction
from pytest_uaef.store import open_store

Lines = Iterator[Line | str]

_HEADING = [
    "items",
    "kappa",
    "linear",
    "quadratic",
    "alpha",
    "Pearson",
    "Spearman",
    "MAE",
    "RMSE",
    "bias",
]
_DISPUTES_SHOWN = 5
_FEW = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("metric", nargs="?", metavar="METRIC", help="default: all that have labels")
    parser.add_argument(
        "--good",
        type=float,
        default=GOOD,
        metavar="SCORE",
        help=f"the lowest label that a floor should pass (default: {GOOD})",
    )
    parser.add_argument(
        "--examples",
        type=Path,
        metavar="FILE",
        help="write your settings to this new file, with labelled examples for the metric's rubric",
    )
    parser.add_argument("--count", type=int, default=5, metavar="N", help="examples (default: 5)")
    add_verbose(parser)


def run(arguments: Namespace) -> None:
    queue = ReviewQueue(open_store(settings_from(arguments)))
    if arguments.examples:
        write(_examples(queue, arguments.metric, arguments.examples, arguments.count))
        return
    most = None if arguments.verbose else _DISPUTES_SHOWN
    for each in calibrate(queue, arguments.metric, check_fraction("--good", arguments.good)):
        write(_calibration(each, most))


def _examples(queue: ReviewQueue, metric: str | None, path: Path, count: int) -> Lines:
    if metric is None:
        raise ReviewError("--examples needs the metric: uaef calibrate METRIC --examples FILE.")
    items = write_examples(queue, metric, path, count)
    added = pluralize(len(items), "new example")
    yield f"Wrote your settings to {path}, with {added} for {metric}."
    yield f"Left out of its agreement from now on: {', '.join(item.id for item in items)}."
    yield "To measure the new version on the other labels, score their run again:"
    yield f"  pytest --uaef-config={quote(str(path))} --uaef-replay=RUN --uaef-run=with-examples"
    yield f"  uaef review add with-examples && uaef calibrate {quote(metric)}"


def _calibration(found: Calibration, most: int | None) -> Lines:
    yield Line(f"{found.metric}: {pluralize(found.labelled, 'labelled item')}", "bold")
    if found.examples:
        yield f"Left out as the rubric's examples: {found.examples}"
    if found.unscored:
        yield f"With no score from a known version of the metric: {found.unscored}"
    for version in found.versions:
        yield ""
        yield from _version(version, found.metric, most)
    yield ""
    if found.pairs:
        yield from _table("between reviewers", {" and ".join(k): v for k, v in found.pairs.items()})
        yield f"alpha of all reviewers: {_figure(found.alpha)} on {pluralize(found.shared, 'item')}"
        yield from _disputes(found.disputes, found.metric, most)
    else:
        yield "No item has two reviewers, so how far people agree is unknown."
    yield ""


def _version(version: Version, metric: str, most: int | None) -> Lines:
    yield Line(f"version {version.fingerprint}, from {join_truncated(version.sources)}", "bold")
    rows = {"the labels": version.labels}
    if version.sample.items:
        rows["the random sample"] = version.sample
    if len(version.reviewers) > 1:
        rows |= {f"reviewer {name}": each for name, each in version.reviewers.items()}
    yield from _table("scores against", rows)
    if version.labels.items < _FEW:
        yield Line(f"With fewer than {_FEW} items, these figures are rough.", "yellow")
    if not version.sample.items:
        yield Line("No item was drawn at random, which biases them: add --sample N.", "yellow")
    if version.current_floor:
        yield _floor("current", version.current_floor)
    if version.suggested_floor:
        yield _floor("suggested", version.suggested_floor)
    else:
        yield "No floor is suggested: that takes good and bad labels, which the scores tell apart."
    yield from _disputes(version.disputes, metric, most)


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.2f}"


def _table(title: str, rows: dict[str, Agreement]) -> list[str]:
    body = [[f" {name}", str(each.items), *map(_figure, each[1:])] for name, each in rows.items()]
    return aligned([[title, *_HEADING], *body], "<" + ">" * len(_HEADING))


def _floor(kind: str, outcome: FloorOutcome) -> str:
    return (
        f"{kind} floor {outcome.floor:g}: rightly passes {outcome.good_passed} and fails "
        f"{outcome.bad_failed}; wrongly passes {outcome.bad_passed} and fails {outcome.good_failed}"
    )


def _disputes(disputes: list[Dispute], metric: str, most: int | None) -> Lines:
    if disputes:
        yield f"{pluralize(len(disputes), 'dispute')}, more than a level apart:"
    yield from (
        f" {line}" for line in truncate_list([_dispute(d, metric) for d in disputes], most, MORE)
    )


def _dispute(dispute: Dispute, metric: str) -> str:
    item, score, _ = dispute
    scores = [] if score is None else [f"scored {score:.2f}"]
    scores += [f"{name} {rating:.2f}" for name, rating in sorted(item.ratings(metric).items())]
    return f"{item.id} {truncate(item.name, 40)}: {', '.join(scores)}"
