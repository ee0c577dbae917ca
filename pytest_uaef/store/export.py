"""One run as a single JSON file, for a report, a CI artifact, a reference or an object in S3."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pytest_uaef._util.files import file_errors
from pytest_uaef.errors import StoreError
from pytest_uaef.models import Model, Run, to_json, to_plain
from pytest_uaef.settings import Settings
from pytest_uaef.store.blobs import BlobStore, RangeReader, read_required
from pytest_uaef.store.format import (
    damaged_error,
    migrate,
    parse,
    plain_header,
    validate_stored,
)
from pytest_uaef.store.results import assemble
from pytest_uaef.store.serialize import SerializedRun

_OFFSETS = "result_offsets"


class Layout(Model):
    """Offsets in an indexed file: where its scores end, and where the list of offsets lies."""

    scores_end: int = 0
    index_start: int = 0
    index_end: int = 0


def exported(run: Run, settings: Settings) -> Iterator[str]:
    """The file's text in pieces, so that the traces are never all in memory."""
    stored = SerializedRun(run, settings)
    yield from _scores(stored)
    yield from _array("results", stored.result_lines())
    yield "\n}\n"


def indexed(stored: SerializedRun, layout: Layout) -> Iterator[str]:
    """An export that can be read in parts. `layout` is filled in as the text, all ASCII, goes."""
    for chunk in _scores(stored):
        layout.scores_end += len(chunk)
        yield chunk
    offsets = [layout.scores_end]
    for chunk in _array("results", stored.result_lines()):
        offsets.append(offsets[-1] + len(chunk))
        yield chunk
    label, index = f',\n  "{_OFFSETS}": ', to_json(offsets[1:-1])
    layout.index_start = offsets[-1] + len(label)
    layout.index_end = layout.index_start + len(index)
    yield f"{label}{index}\n}}\n"


def _scores(stored: SerializedRun) -> Iterator[str]:
    head = plain_header(stored.header) | {"rules": to_plain(stored.rules)}
    yield json.dumps(head, indent=2).removesuffix("\n}")
    yield from _array("trials", (to_json(to_plain(trial)) for trial in stored.trials))


def _array(key: str, lines: Iterable[str]) -> Iterator[str]:
    yield f',\n  "{key}": ['
    for index, line in enumerate(lines):
        yield f"{',' if index else ''}\n    {line}"
    yield "\n  ]"


def _without_results(data: dict[str, Any], name: str, place: object) -> Run:
    data.pop(_OFFSETS, None)
    run = validate_stored(Run, {"name": name} | data, place)
    if len(run.trials) != run.trial_count:
        raise damaged_error(place, "some of its trials are missing")
    return run


def read_export(path: Path, settings: Settings) -> Run:
    """An exported run. A file with only a name and `average_scores` is a run without trials."""
    with file_errors(path, "read"):
        data = migrate(parse(path.read_bytes(), path), path)
    if "average_scores" not in data:
        raise StoreError(f"{path} is not a run. Make one with `uaef export` or --uaef-report.")
    results = data.pop("results", [])
    run = _without_results(data, path.stem, path)
    if not isinstance(results, list) or len(results) != sum(t.evaluations for t in run.trials):
        raise damaged_error(path, "some of its results are missing")
    return assemble(run, lambda position: json.dumps(results[position]), path, settings)


def read_indexed(blobs: BlobStore, key: str, layout: Layout, settings: Settings) -> Run:
    """Only the scores are fetched now, and each result when it is asked for."""
    place, spans = f"{blobs}/{key}", RangeReader(blobs)
    scores = parse(read_required(blobs, key, (0, layout.scores_end)) + b"}", place)
    index = layout.index_start, layout.index_end
    offsets = cache(lambda: parse(read_required(blobs, key, index), place))

    def result(position: int) -> bytes:
        try:
            return spans.read(key, offsets()[position], offsets()[position + 1]).lstrip(b",")
        except (LookupError, TypeError):
            raise damaged_error(place, f"result {position + 1} is missing") from None

    return assemble(_without_results(migrate(scores, place), key, place), result, place, settings)
