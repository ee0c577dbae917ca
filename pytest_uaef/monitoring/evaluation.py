"""One scored conversation, on its way to where it is kept."""

import copy
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from pydantic import Field, field_validator

from pytest_uaef._util.times import parse_time
from pytest_uaef.models import AgentTrace, EvaluationResult, Model, digest, to_plain
from pytest_uaef.store.format_1 import migrate_pending_scores
from pytest_uaef.store.redaction import RunRedactor

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_.@=+-]{0,126}[A-Za-z0-9_])?")


class Evaluation(Model):
    """A result whose `case_id` is its conversation, which took place at `time`.

    `id` and `scored_at` are fixed, so keeping it again changes nothing. Times are Unix times.
    """

    id: str = Field(pattern=r"^\w+$")
    time: float
    scored_at: float
    result: EvaluationResult

    _migrate = field_validator("result", mode="before")(migrate_pending_scores)

    def redacted(self, redactor: RunRedactor) -> tuple[dict[str, Any], Callable[[str], str]]:
        """Plain data, and a function that redacts text with the same placeholders."""
        data, redact, _ = redactor.lone_result(self.result)
        return dict(self) | {"result": data}, redact

    @property
    def report_key(self) -> str:
        scored = datetime.fromtimestamp(self.scored_at, UTC)
        session = _one_name(self.result.case_id)
        return f"evaluations/{session}/{scored:%Y%m%dT%H%M%S.%fZ}/EvaluationResults.md"


def independent_copy(result: EvaluationResult) -> EvaluationResult:
    """A copy that shares nothing. If a value cannot be copied, all are made plain data."""
    try:
        return copy.deepcopy(result)
    except Exception:
        return EvaluationResult.model_validate(to_plain(result))


def time_of(trace: AgentTrace, arrived: float) -> float:
    """When the conversation took place. It cannot have been after it arrived."""
    stated = parse_time(trace.timestamp)
    return min(stated.timestamp(), arrived) if stated else arrived


def _one_name(session: str) -> str:
    """An id that could leave its folder is made plain, and its hash keeps it apart."""
    if _PLAIN_NAME.fullmatch(session):
        return session
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', session)[:60]}-{digest(session, length=10)}"
