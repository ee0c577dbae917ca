"""Redacting what is written."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from pytest_uaef.models import (
    AgentDesign,
    EvaluationResult,
    RunHeader,
    Trial,
    to_json,
    to_plain,
)
from pytest_uaef.privacy import Redactor, safe_id
from pytest_uaef.settings import Settings

R = TypeVar("R", bound=RunHeader)

_FREE_TEXT = ("experiment_objective", "status_reason", "failures", "agent_design", "settings")


class RunRedactor:
    """Redacts by the settings. `counts` tallies the values that were replaced in results."""

    def __init__(self, settings: Settings) -> None:
        self._on = not settings.keep_pii
        self._patterns = settings.pii_patterns
        self.counts: Counter[str] = Counter()
        if self._patterns:
            Redactor(self._patterns)  # A bad pattern is refused now, not at the first result.

    def id(self, text: str) -> str:
        return _safe_id(text, *self._patterns.items()) if self._on else text

    def value(self, value: Any) -> Any:
        """Any value as redacted plain data."""
        plain = to_plain(value)
        return Redactor(self._patterns).redact(plain) if self._on else plain

    def result(self, result: EvaluationResult) -> tuple[str, Callable[[str], str]]:
        """The stored line, and a function that redacts text with the same placeholders."""
        plain = _plain_result(result)
        ids = {key: self.id(plain.pop(key)) for key in ("test", "case_id") if key in plain}
        if not self._on:
            return to_json(ids | plain), str
        redactor = Redactor(self._patterns)
        line = to_json(ids | redactor.redact(plain))
        self.counts.update(redactor.counts)
        return line, redactor.redact

    def design(self, design: AgentDesign) -> AgentDesign:
        return AgentDesign(**self.value(design))

    def header(self, run: R) -> R:
        """A copy of a run that was made with its personal data. Only its own fields change."""
        texts = self.value({name: getattr(run, name) for name in _FREE_TEXT})
        texts["agent_design"] = AgentDesign(**texts["agent_design"])
        texts["settings"]["keep_pii"] = not self._on
        return run.model_copy(update=texts | {"datasets": list(map(self.id, run.datasets))})

    def trial(self, trial: Trial) -> Trial:
        test, case_id = self.id(trial.test), self.id(trial.case_id)
        update = {
            "test": test,
            "case_id": case_id,
            # With a hash in it, a node id would select nothing.
            "nodeid": trial.nodeid if (test, case_id) == trial.key else test,
            "tags": [self.id(tag) for tag in trial.tags],
            "error": trial.error and self.value(trial.error),
        }
        return trial.model_copy(update=update)


@lru_cache(maxsize=256)
def _safe_id(text: str, *patterns: tuple[str, str]) -> str:
    return safe_id(text, dict(patterns))


def _plain_result(result: EvaluationResult) -> dict[str, Any]:
    trace = result.trace
    in_messages = [call for message in trace.messages for call in message.tool_calls]
    if in_messages and list(map(id, in_messages)) == list(map(id, trace.tool_calls or ())):
        # Reading derives them from the messages again.
        result = result.model_copy(update={"trace": trace.model_copy(update={"tool_calls": None})})
    plain: dict[str, Any] = to_plain(result)
    # Placeholders are numbered in this order, so that a trace's do not depend on its scores.
    return {key: plain.pop(key) for key in ("trace", "ground_truth") if key in plain} | plain
