"""`uaef runs`."""

from argparse import ArgumentParser, Namespace

from pytest_uaef.cli.common import settings_from, write
from pytest_uaef.report.text import Line, aligned, short_commit
from pytest_uaef.store import open_store


def add_arguments(parser: ArgumentParser) -> None:
    """It has only the common ones."""


def run(arguments: Namespace) -> None:
    store = open_store(settings_from(arguments))
    runs, damaged = store.listing()
    if "experiment" in arguments:
        runs = [run for run in runs if run.experiment == store.settings.experiment]
    marked, errors = store.baselines(runs)
    rows = [["run", " experiment", " started (UTC)", " commit", " results", " overall", " state"]]
    for run in runs:
        overall = run.overall_average_score
        state = [
            "baseline" if run.id in marked else "",
            {True: "passed", False: "failed", None: ""}[run.passed],
            "" if run.status == "complete" else run.status,
        ]
        cells = [run.experiment, f"{run.created_at:%Y-%m-%d %H:%M}", short_commit(run)]
        cells += [str(run.evaluation_count), "-" if overall is None else f"{overall:.3f}"]
        rows.append([run.name, *(f" {cell}" for cell in [*cells, ", ".join(filter(None, state))])])
    write(aligned(rows, "<<<<>><") if runs else [f"{store} holds no runs yet."])
    write(Line(text, "red") for text in dict.fromkeys(map(str, [*damaged.values(), *errors])))
