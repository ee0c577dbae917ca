"""`uaef review`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from pytest_uaef._util.text import join_truncated, pluralize
from pytest_uaef.cli.common import REF, settings_from, terminal_width, write
from pytest_uaef.models import Expectation
from pytest_uaef.report.text import Line, aligned, truncate
from pytest_uaef.report.transcript import score_lines
from pytest_uaef.review import ReviewError, ReviewItem, ReviewQueue
from pytest_uaef.review.appending import append_case
from pytest_uaef.review.cases import case_of, placeholders
from pytest_uaef.review.files import write_new
from pytest_uaef.review.item import conversation
from pytest_uaef.review.sheet import expected, import_sheet, read_score, sheet_rows
from pytest_uaef.settings.sources import read_pairs
from pytest_uaef.store import open_store

Lines = Iterator[Line | str]

_BLIND = "hide the scores, the reasons and other reviewers' labels"


def add_arguments(parser: ArgumentParser) -> None:
    common = ArgumentParser(add_help=False, parents=[parser])
    actions = parser.add_subparsers(required=True, metavar="ACTION", parser_class=ArgumentParser)

    def action(
        name: str, act: Callable[[ReviewQueue, Namespace], Lines], text: str
    ) -> ArgumentParser:
        added = actions.add_parser(
            name, help=text, description=text, parents=[common], add_help=False
        )
        added.set_defaults(act=act, handler=run)
        return added

    add = action("add", _add, "queue a run's failures and doubtful verdicts")
    add.add_argument("ref", nargs="?", default="latest", metavar="RUN", help=REF)
    add.add_argument("--sample", type=int, default=0, metavar="N", help="also draw N at random")
    add.add_argument("--seed", type=int, default=0, help="another seed draws another sample")

    listing = action("list", _list, "list the items that wait, the most urgent first")
    export = action("export", _export, "write the items that wait as a CSV sheet to fill in")
    export.add_argument("path", type=Path, metavar="FILE")
    export.add_argument("--blind", action="store_true", help=_BLIND)
    for each in (listing, export):
        each.add_argument("--all", action="store_true", help="also those that have a label")
        each.add_argument("--reviewer", metavar="NAME", help="those with no label by this reviewer")

    show = action("show", _show, "show an item with its conversation")
    show.add_argument("id", nargs="?", metavar="ITEM", help="default: the next that waits")
    show.add_argument("--blind", action="store_true", help=_BLIND)

    label = action("label", _label, "score an item")
    label.add_argument("id", metavar="ITEM")
    label.add_argument("scores", nargs="+", metavar="METRIC=SCORE", help="0 to 1, pass or fail")
    label.add_argument("--reviewer", required=True, metavar="NAME")
    label.add_argument("--note", default="", metavar="TEXT", help="why")

    read = action("import", _import, "store the labels of a sheet that was filled in")
    read.add_argument("path", type=Path, metavar="FILE")
    read.add_argument("--reviewer", metavar="NAME", help="for the rows that name none")

    case = action("case", _case, "add a reviewed item to a YAML or JSON Lines dataset")
    case.add_argument("id", metavar="ITEM")
    case.add_argument("path", type=Path, metavar="FILE")
    case.add_argument("--case-id", metavar="ID", help="default: the item's id")
    case.add_argument("--expected-output", metavar="TEXT", help="the right answer")
    case.add_argument("--expected-calls", metavar="CALLS", help="tool names, JSON or none")
    case.add_argument("--accept", action="store_true", help="expect what the agent said and called")


def run(arguments: Namespace) -> None:
    write(arguments.act(ReviewQueue(open_store(settings_from(arguments))), arguments))


def _add(queue: ReviewQueue, arguments: Namespace) -> Lines:
    run = queue.store.load(arguments.ref)
    added = queue.add_run(run, sample=arguments.sample, seed=arguments.seed)
    waiting = len(queue.items(pending=True))
    yield f"Queued {pluralize(len(added), 'new item')} from {run.name}. Now waiting: {waiting}."


def _chosen(queue: ReviewQueue, arguments: Namespace) -> list[ReviewItem]:
    return queue.items(pending=not arguments.all, reviewer=arguments.reviewer)


def _nothing_waits(queue: ReviewQueue) -> str:
    return f"No item waits in {queue.store}. `uaef review add` queues those of a run."


def _list(queue: ReviewQueue, arguments: Namespace) -> Lines:
    rows = [
        [
            item.id,
            item.lead.priority,
            truncate(item.lead.source, 20),
            truncate(item.name, 40),
            join_truncated(item.reviewers) or "-",
            truncate(item.lead.reason, terminal_width()),
        ]
        for item in _chosen(queue, arguments)
    ]
    heading = ["item", "priority", "source", "case", "reviewers", "why"]
    yield from aligned([heading, *rows], "<<<<<<") if rows else [_nothing_waits(queue)]


def _show(queue: ReviewQueue, arguments: Namespace) -> Lines:
    found = [queue.get(arguments.id)] if arguments.id else queue.items(pending=True)
    if not found:
        raise ReviewError(_nothing_waits(queue))
    item = min(found, key=lambda each: each.id) if arguments.blind else found[0]
    result = queue.result(item)
    yield Line(f"{item.id}: {item.name}", "bold")
    yield from conversation(result.trace).split("\n")
    if result.trace.error is not None:
        yield Line(f"the agent failed: {result.trace.error}", "red")
    yield from (f"  {line}" for line in expected(result).splitlines())
    if not arguments.blind:
        lead = item.lead
        yield Line(
            f"Queued from {lead.source} with {lead.priority} priority: {lead.reason}", "bold"
        )
        yield from score_lines(each for each in result.scores.values() if each.status != "skipped")
        for label in item.labels:
            given = ", ".join(f"{name}={score:g}" for name, score in label.scores.items())
            yield f"{label.created_at:%Y-%m-%d} {label.reviewer}: {given} {label.note}".rstrip()
    yield Line(f"To label: {', '.join(item.wanted)}", "bold")


def _label(queue: ReviewQueue, arguments: Namespace) -> Lines:
    complaint = "Write METRIC=SCORE once for each metric, as in overall=fail."
    if len(texts := read_pairs(arguments.scores, complaint)) < len(arguments.scores):
        raise ReviewError(complaint)
    scores = {metric: read_score(text) for metric, text in texts.items()}
    label = queue.label(arguments.id, arguments.reviewer, scores, arguments.note)
    yield f"Stored the label of {label.reviewer} for {label.item}."


def _export(queue: ReviewQueue, arguments: Namespace) -> Lines:
    from pytest_uaef.report.csv import guarded_row

    if arguments.path.suffix.lower() != ".csv":
        raise ReviewError(f"{arguments.path}: the sheet is a file whose name ends in .csv.")
    if not (items := _chosen(queue, arguments)):
        raise ReviewError(_nothing_waits(queue))
    rows = sheet_rows(queue, items, blind=arguments.blind)
    # Excel takes a file for UTF-8 only by its byte-order mark.
    write_new(arguments.path, chain("\ufeff", map(guarded_row, rows)))
    yield f"Wrote {pluralize(len(items), 'item')} to {arguments.path}."
    yield "Fill in the column score with pass, fail or a number from 0 to 1, where 1 is best."


def _import(queue: ReviewQueue, arguments: Namespace) -> Lines:
    labels = import_sheet(queue, arguments.path, arguments.reviewer)
    names = join_truncated(sorted({label.reviewer for label in labels}))
    yield f"Stored {pluralize(len(labels), 'label')} by {names}." if labels else "No label is new."


def _case(queue: ReviewQueue, arguments: Namespace) -> Lines:
    case = case_of(
        queue,
        queue.get(arguments.id),
        id=arguments.case_id,
        expected_output=arguments.expected_output,
        expected_calls=arguments.expected_calls,
        accept=arguments.accept,
    )
    append_case(arguments.path, case)
    yield f"Added the case {case.id} to {arguments.path}."
    stated = (
        getattr(part, name)
        for part in (case, *case.turns)
        for name in Expectation.model_fields
        if name != "simulated_user"
    )
    if all(value is None for value in stated):
        yield Line("It states no expectation. Write the right answer or calls into it.", "yellow")
    if found := placeholders(case):
        yield Line(
            f"It holds placeholders ({join_truncated(found)}). Put test values in their place.",
            "yellow",
        )
