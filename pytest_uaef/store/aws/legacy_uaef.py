"""Experiments that AWS's UAEF wrote. With no traces and no case ids, they hold no trials."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pytest_uaef._util.times import parse_time
from pytest_uaef.models import RedactedRun, Run, RunHeader, to_json
from pytest_uaef.models.dimensions import dimension_key
from pytest_uaef.models.numbers import mean_by_name
from pytest_uaef.settings import Settings
from pytest_uaef.store.aws.dynamodb import KEY, Row
from pytest_uaef.store.format import damaged_error, parse, validate_stored
from pytest_uaef.store.names import experiment_name
from pytest_uaef.store.redaction import RunRedactor
from pytest_uaef.store.results import StoredResults

_LONG_AGO = "1970-01-01"


def experiment_of(row: Row, settings: Settings) -> str:
    return experiment_name(str(row.get("experiment_name") or "default"), settings)


def original_header(row: Row, place: str, settings: Settings) -> RunHeader:
    """A column that is absent or null is no damage, which would stop `latest` for everybody."""
    created = parse_time(row.get("created_at") or row.get("updated_at") or _LONG_AGO)
    stated = row.get("average_scores") or {}
    if created is None or not isinstance(stated, dict):
        raise damaged_error(place, "created_at is not a time, or average_scores not a map")
    averages = {name: score for name, score in stated.items() if score is not None}
    name = experiment_of(row, settings)
    fields = {
        "id": row[KEY],
        "name": name,
        "experiment": name,
        "experiment_objective": RunRedactor(settings).value(
            row.get("experiment_objective") or None
        ),
        "created_at": created,
        # UAEF writes an overall score of 0 for none.
        "overall_average_score": row.get("overall_average_score") if averages else None,
        "evaluation_count": row.get("evaluation_count") or 0,
        "average_scores": averages,
    }
    return validate_stored(RunHeader, fields, place)


def original_run(
    header: RunHeader, read: Callable[[], bytes], place: str, settings: Settings
) -> Run:
    """The file is read only if the results are asked for, or the row has no averages."""
    document = cache(lambda: parse(read(), place))

    def line(position: int) -> str:
        try:
            result = _result(document()["evaluations"][position])
        except (AttributeError, LookupError, TypeError):
            raise damaged_error(
                place, f"evaluation {position + 1} is missing or malformed"
            ) from None
        return to_json(RunRedactor(settings).value(result) | {"experiment_id": header.id})

    results = StoredResults.from_lines(line, range(header.evaluation_count), place, settings)
    run = RedactedRun(**dict(header), results=results)
    if not run.average_scores:
        means = mean_by_name({name: s.score for name, s in each.scores.items()} for each in results)
        run.average_scores = dict(sorted(means.items()))
    return run


def _result(evaluation: dict[str, Any]) -> dict[str, Any]:
    scores, dimensions = {}, {}
    for dimension in evaluation.get("dimension_results") or ():
        key = dimension_key(dimension["dimension_name"])
        if dimension.get("aggregate_score") is not None:
            dimensions[key] = dimension["aggregate_score"]
        for each in dimension["metric_scores"]:
            scores[each["metric_name"]] = {
                "metric_name": each["metric_name"],
                "dimension": key,
                "status": "skipped" if each.get("score") is None else "scored",
                "score": each.get("score"),
                "reasoning": each.get("reasoning") or "",
                "metadata": each.get("metadata") or {},
            }
    return {
        "scores": scores,
        "dimensions": dimensions,
        "overall_score": evaluation.get("overall_score"),
        "passed": evaluation.get("passed", False),
        "failures": evaluation.get("failures") or [],
        "case_id": str(evaluation.get("trace_id") or ""),
        "trace": {},
    }
