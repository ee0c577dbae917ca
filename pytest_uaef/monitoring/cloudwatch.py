"""Scores as CloudWatch metrics, within the limits of PutMetricData."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import Field

from pytest_uaef._util import aws
from pytest_uaef.errors import ConfigError, UaefError
from pytest_uaef.models import EvaluationResult, Model, digest
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.scoring.verdict import holds
from pytest_uaef.settings import Settings
from pytest_uaef.store.redaction import RunRedactor

# CloudWatch refuses a whole request for one time over two weeks old. An hour is to spare.
OLDEST = 14 * 86_400 - 3600
_MOST_VALUES, _MOST_SERIES, _MOST_BYTES, _LONGEST_DIMENSION = 150, 1000, 900_000, 250
# Upper bounds in the wordiest encoding that boto3 uses, a form.
_SERIES_BYTES, _VALUE_BYTES = 2400, 120
_NAMESPACE = re.compile(r"(?!AWS/|:| *$)[A-Za-z0-9._/#: -]{1,255}")


class RefusedError(UaefError):
    """CloudWatch certainly took nothing, so the request may be sent again."""


class UnconfirmedError(UaefError):
    """CloudWatch may have taken the request. Sending it again could count it twice."""


class Series(NamedTuple):
    """The values of one CloudWatch metric in one minute, each with how often it occurred."""

    name: str
    metric: str | None
    minute: int
    values: list[tuple[float, int]]

    @property
    def size(self) -> int:
        return sum(count for _, count in self.values)


class Backlog(Model):
    """`in_flight` counts the values of a request that was begun and is not known to have ended."""

    series: list[Series] = Field(default_factory=list)
    in_flight: int = 0


class Point(NamedTuple):
    name: str
    metric: str | None
    time: float
    value: float


def points_of(result: EvaluationResult, floors: Mapping[str, float], time: float) -> list[Point]:
    scores = {name: each.score for name, each in result.scores.items()}
    missed = {name: holds(result, name, floor) for name, floor in floors.items()}
    points = [Point("Evaluations", None, time, 1), Point("Errors", None, time, bool(result.errors))]
    points += [Point("Missed", n, time, not held) for n, held in missed.items() if held is not None]
    # A run that failed keeps no score.
    if result.trace.error is None:
        scores[OVERALL] = None if result.errors else result.overall_score
        points += [Point("Score", n, time, v) for n, v in scores.items() if v is not None]
    return points


def gathered(points: Iterable[Point], earlier: Iterable[Series] = ()) -> list[Series]:
    """Oldest first."""
    tallies: dict[tuple[str, str | None, int], Counter[float]] = defaultdict(Counter)
    for name, metric, minute, values in earlier:
        tallies[name, metric, minute].update(dict(values))
    for name, metric, time, value in points:
        tallies[name, metric, int(time // 60) * 60][round(float(value), 6)] += 1
    return [
        Series(*key, items[first : first + _MOST_VALUES])
        for key in sorted(tallies, key=lambda key: key[2])
        for items in [list(tallies[key].items())]
        for first in range(0, len(items), _MOST_VALUES)
    ]


def requests(series: list[Series]) -> Iterator[list[Series]]:
    batch: list[Series] = []
    size = 0
    for each in series:
        size += (own := _SERIES_BYTES + _VALUE_BYTES * len(each.values))
        if size > _MOST_BYTES or len(batch) == _MOST_SERIES:
            yield batch
            batch, size = [], own
        batch.append(each)
    if batch:
        yield batch


def _dimension(name: str, text: str) -> dict[str, str]:
    value = quote(text, safe=":/@+=,", errors="backslashreplace")
    if len(value) > _LONGEST_DIMENSION:
        value = f"{value[: _LONGEST_DIMENSION - 17]}-{digest(text)}"
    return {"Name": name, "Value": value}


class Publisher:
    def __init__(self, namespace: str, settings: Settings) -> None:
        if not (isinstance(namespace, str) and _NAMESPACE.fullmatch(namespace)):
            raise ConfigError(
                f"{namespace!r} is no CloudWatch namespace. Use up to 255 letters, digits and "
                "._/#:- that do not start with AWS/, such as UAEF."
            )
        self._namespace = namespace
        self._experiment = _dimension("Experiment", RunRedactor(settings).id(settings.experiment))
        # boto3 would send again after a timeout, when the first request may have counted.
        options = {"retries": {"total_max_attempts": 1}, "connect_timeout": 10, "read_timeout": 30}
        self._client = aws.client("cloudwatch", settings.aws.region, **options)

    def put(self, batch: list[Series]) -> None:
        """Send one of `requests`."""
        from botocore import exceptions

        try:
            data = list(map(self._datum, batch))
            self._client.put_metric_data(Namespace=self._namespace, MetricData=data)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            kind = RefusedError if status < 500 or status == 503 else UnconfirmedError
            raise kind(f"CloudWatch: {error}") from None
        except (exceptions.HTTPClientError, exceptions.SSLError) as error:
            raise UnconfirmedError(f"CloudWatch: {error}") from None
        except exceptions.BotoCoreError as error:
            raise RefusedError(f"CloudWatch: {error}") from None

    def _datum(self, series: Series) -> dict[str, Any]:
        metric = [] if series.metric is None else [_dimension("Metric", series.metric)]
        return {
            "MetricName": series.name,
            "Dimensions": [self._experiment, *metric],
            "Timestamp": datetime.fromtimestamp(series.minute, UTC),
            "Values": [value for value, _ in series.values],
            "Counts": [count for _, count in series.values],
            "Unit": "None" if series.name == "Score" else "Count",
        }
