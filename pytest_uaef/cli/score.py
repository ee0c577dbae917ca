"""`uaef score`."""

import glob
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any

from pytest_uaef.agents.cloudwatch import fetch_agentcore_trace
from pytest_uaef.agents.langfuse import fetch_langfuse_trace
from pytest_uaef.cli.common import (
    REF,
    add_conclusion_arguments,
    add_scoring_arguments,
    given_settings,
    metrics_and_floors,
    pairs,
    print_outcome,
    settings_from,
)
from pytest_uaef.datasets import load_dataset
from pytest_uaef.errors import ConfigError, TraceError
from pytest_uaef.models import Case
from pytest_uaef.session.batch import Batch
from pytest_uaef.session.samples import (
    RecordedTrace,
    Sample,
    match_traces_to_cases,
    read_traces,
)
from pytest_uaef.session.setup import OF_AN_AGENT, OF_THE_GATE, refuse_settings, refuse_variables
from pytest_uaef.session.variants import check_name, names_of
from pytest_uaef.settings import Settings

_SUFFIXES = {".json", ".jsonl", ".ndjson", ".sse"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what to score").add_argument
    add("paths", nargs="*", metavar="PATH", help="trace files, folders or globs")
    add("--join", action="store_true", help="pool the files' spans and log records")
    add("--session", metavar="ID", action="append", help="an AgentCore session; repeatable")
    add("--runtime", metavar="ARN", help="the AgentCore runtime that held the session")
    add("--qualifier", metavar="NAME", help="the runtime's endpoint (default: DEFAULT)")
    add("--days", metavar="N", type=int, default=7, help="how far back to look (default: 7)")
    add("--wait", metavar="SECONDS", type=int, default=30, help="for late spans (default: 30)")
    add("--langfuse-trace", metavar="ID", action="append", help="repeatable")
    add("--langfuse-session", metavar="ID", action="append", help="repeatable")

    add = parser.add_argument_group("ground truth").add_argument
    add("--dataset", metavar="FILE", help="cases, paired with traces by file name or by input")
    add("--column", metavar="FIELD=COLUMN", action="append", help="repeatable")
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--partial", action="store_true", help="allow cases that no file is paired with")

    add = parser.add_argument_group("scoring").add_argument
    add_scoring_arguments(add, "for each trace")
    add("--baseline", metavar="REF", help=REF)
    add_conclusion_arguments(parser)


def run(arguments: Namespace) -> int:
    settings = settings_from(arguments)
    refuse_variables("uaef score", OF_AN_AGENT)
    if not (settings.baseline or settings.set_baseline):
        hints = dict.fromkeys(OF_THE_GATE, "Name one with --baseline.")
        refuse_settings("With no baseline, uaef score", vars(arguments), hints)
    batch = Batch.open(settings, given_settings(arguments), *metrics_and_floors(arguments))
    cases = _cases(arguments)
    check_name(arguments.by, names_of(cases), "--by")
    samples = _samples(arguments, settings, cases)
    with closing(batch.session):
        scored = batch.score(samples, cases)
        gap, meant = scored.untraced, arguments.partial or _fetches(arguments)
        reasons = [f"{gap}. If that is meant, pass --partial"] if gap and not meant else []
        return print_outcome(batch.finish(scored, arguments.dataset, reasons), arguments)


def _cases(arguments: Namespace) -> list[Case]:
    columns: Any = pairs(arguments.column, "--column")
    cases = load_dataset(arguments.dataset, columns, arguments.sheet) if arguments.dataset else []
    # Beside a session that was fetched, the dataset's own traces are those of some other run.
    return [c.model_copy(update={"trace": None}) for c in cases] if _fetches(arguments) else cases


def _samples(arguments: Namespace, settings: Settings, cases: list[Case]) -> list[Sample]:
    recorded = [*_from_files(arguments, settings), *_fetched(arguments, settings)]
    if samples := match_traces_to_cases(recorded, cases, arguments.dataset, arguments.adapter):
        return samples
    raise ConfigError(
        "There is nothing to score. Name trace files, --session, --langfuse-trace, or a "
        "--dataset whose cases carry traces."
    )


def _fetches(arguments: Namespace) -> bool:
    return bool(arguments.session or arguments.langfuse_trace or arguments.langfuse_session)


def _fetched(arguments: Namespace, settings: Settings) -> Iterator[RecordedTrace]:
    if bool(arguments.session) != bool(arguments.runtime):
        raise ConfigError(
            "--session and --runtime go together: a session, and the ARN that held it."
        )
    adapter = arguments.adapter
    for name in arguments.session or ():
        where = {key: getattr(arguments, key) for key in ("runtime", "qualifier", "wait")}
        where |= {"since": timedelta(arguments.days), "region": settings.aws.region}
        yield RecordedTrace(name, name, fetch_agentcore_trace(name, adapter=adapter, **where))
    for name in arguments.langfuse_trace or ():
        yield RecordedTrace(name, name, fetch_langfuse_trace(name, adapter=adapter))
    for name in arguments.langfuse_session or ():
        yield RecordedTrace(name, name, fetch_langfuse_trace(session_id=name, adapter=adapter))


def _from_files(arguments: Namespace, settings: Settings) -> Iterator[RecordedTrace]:
    ours = {Path(path).resolve() for path in [*settings.report, arguments.dataset] if path}
    files = list(dict.fromkeys(file for path in arguments.paths for file in _files(path, ours)))
    groups = [files] if arguments.join and files else [[file] for file in files]
    root = os.path.commonpath([file.parent for file in files] or [Path()])
    for group in groups:
        yield from read_traces(group, group[0].relative_to(root).as_posix(), arguments.adapter)


def _files(path: str, ours: set[Path]) -> list[Path]:
    """A named file is taken as it is. Folders and globs give up only what may be a trace."""
    if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name
        return [Path(path).resolve()]
    is_folder = os.path.isdir(path)  # noqa: PTH112
    pattern = f"{glob.escape(path)}/**" if is_folder else path
    matches = (Path(name).resolve() for name in glob.glob(pattern, recursive=True))  # noqa: PTH207
    found = sorted(
        file
        for file in matches
        if file.is_file() and file not in ours
        if not is_folder or Path(file.name.lower().removesuffix(".gz")).suffix in _SUFFIXES
    )
    if not found:
        kinds = f" that ends in {', '.join(sorted(_SUFFIXES))}" if is_folder else ""
        raise TraceError(f"{path}: there is no trace file{kinds}. Check the path.")
    return found
