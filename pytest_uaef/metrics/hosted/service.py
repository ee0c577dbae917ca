"""What the hosted metrics share."""

from collections.abc import Callable
from typing import Any

from pytest_uaef._util.aws import shared_client
from pytest_uaef.metrics.base import Metric, PerTurn
from pytest_uaef.metrics.registry import users_metric
from pytest_uaef.settings.schema import AwsSettings

_SECONDS = 300
_ATTEMPTS = 4


def client(service: str, region: str | None, aws: AwsSettings | None) -> Any:
    return shared_client(
        service, region or (aws.region if aws else None), _SECONDS, attempts=_ATTEMPTS
    )


def hosted_metric(
    name: str,
    function: Callable[..., Any],
    dimension: str,
    meaning: object,
    per_turn: PerTurn,
    *,
    of_tools: bool = False,
) -> Metric:
    """`meaning` is all that decides the score. The function takes the `aws` settings."""
    return users_metric(
        name,
        function,
        dimension,
        per_turn=per_turn,
        settings=("aws", "ignore_tools") if of_tools else ("aws",),
        depends_on=lambda: meaning,
        remote=True,
    )
