"""The DynamoDB table: one row for each run, with UAEF's columns and a few of our own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from pytest_uaef._util import aws
from pytest_uaef._util.caching import cached_property
from pytest_uaef.models import RunHeader, to_json
from pytest_uaef.store.bucket import setup_hints
from pytest_uaef.store.format import migrate, parse, plain_header, validate_stored

Row = dict[str, Any]

KEY, HEADER, MARK = "experiment_id", "run_header", "baseline_mark"

# A row holds the header and repeats a part of it, and DynamoDB allows 400 KB.
_LARGEST_HEADER = 100_000


def row_of(header: RunHeader, result_path: str) -> Row:
    """A header too large for a row loses its largest fields. The object in S3 has them all."""
    plain = plain_header(header)
    while len(text := to_json(plain)) > _LARGEST_HEADER:
        del plain[max(plain, key=lambda name: len(to_json(plain[name])))]
    return {
        KEY: header.id,
        "experiment_name": plain.get("experiment", ""),
        "experiment_objective": _text(plain.get("experiment_objective") or ""),
        "evaluation_count": header.evaluation_count,
        "average_scores": {
            _text(name): _rounded(score) for name, score in plain.get("average_scores", {}).items()
        },
        "overall_average_score": _rounded(header.overall_average_score),
        "result_path": result_path,
        "created_at": header.created_at.isoformat(),
        "updated_at": datetime.now(UTC).isoformat(),
        "metadata": {},
        "run_name": header.name,
        HEADER: text,
    }


def _text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _rounded(score: float | None) -> Decimal | None:
    return None if score is None else Decimal(str(round(score, 4)))


def own_header(row: Row, place: str) -> RunHeader:
    return validate_stored(RunHeader, migrate(parse(str(row[HEADER]), place), place), place)


class Table:
    def __init__(self, name: str, region: str | None) -> None:
        self._name, self._region = name, region

    def __str__(self) -> str:
        return f"the DynamoDB table {self._name}"

    @cached_property
    def _dynamodb(self) -> Any:
        with aws.translate_errors("DynamoDB", {}):
            return aws.shared_client("dynamodb", self._region)

    def _explained(self) -> AbstractContextManager[None]:
        region = self._dynamodb.meta.region_name
        missing, forbidden = setup_hints("UAEF_DYNAMODB_TABLE", region)
        hints = {
            "ResourceNotFound": missing,
            "AccessDenied": forbidden,
            "Validation": f"Its only key must be the string {KEY}.",
        }
        return aws.translate_errors(f"The DynamoDB table {self._name} in {region}", hints)

    def _call(self, operation: str, **arguments: Any) -> Any:
        """Send a request, and return None if its condition does not hold."""
        from boto3.dynamodb.types import TypeSerializer

        for name in arguments.keys() & {"Key", "Item", "ExpressionAttributeValues"}:
            arguments[name] = TypeSerializer().serialize(arguments[name])["M"]
        with self._explained():
            method = getattr(self._dynamodb, operation)
            failed = "ConditionalCheckFailedException"
            return aws.call(method, failed, TableName=self._name, **arguments)

    def get(self, run_id: str) -> Row | None:
        item = self._call("get_item", Key={KEY: run_id}, ConsistentRead=True).get("Item")
        return item and _plain(item)

    def rows(self) -> Iterator[Row]:
        """The rows of runs. Other programs may keep rows of their own in the table."""
        pages = self._dynamodb.get_paginator("scan")
        with self._explained():
            for page in pages.paginate(TableName=self._name, ConsistentRead=True):
                yield from map(_plain, filter(_is_a_run, page["Items"]))

    def put(self, row: Row, version: int = 0) -> None:
        """Write the row, unless it is there in this version or a later one."""
        self._call(
            "put_item",
            Item=row | {"row_version": version},
            ConditionExpression=f"attribute_not_exists({KEY}) OR row_version < :version",
            ExpressionAttributeValues={":version": version},
        )

    def mark(self, run_id: str, mark: int) -> bool:
        reply = self._call(
            "update_item",
            Key={KEY: run_id},
            UpdateExpression=f"SET {MARK} = :mark",
            ConditionExpression=f"attribute_exists({KEY})",
            ExpressionAttributeValues={":mark": mark},
        )
        return reply is not None

    def unmark(self, run_id: str, below: int) -> None:
        self._call(
            "update_item",
            Key={KEY: run_id},
            UpdateExpression=f"REMOVE {MARK}",
            ConditionExpression=f"{MARK} < :mark",
            ExpressionAttributeValues={":mark": below},
        )

    def delete_unless_marked(self, run_id: str) -> bool:
        unmarked = f"attribute_not_exists({MARK})"
        reply = self._call("delete_item", Key={KEY: run_id}, ConditionExpression=unmarked)
        return reply is not None


def _is_a_run(item: dict[str, Any]) -> bool:
    return "experiment_name" in item and ("result_path" in item or "average_scores" in item)


def _plain(item: dict[str, Any]) -> Row:
    from boto3.dynamodb.types import TypeDeserializer

    row: Row = TypeDeserializer().deserialize({"M": item})
    return row
