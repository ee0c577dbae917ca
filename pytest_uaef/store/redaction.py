"""The one place that redacts what is written or shown: results, trials, headers and whole runs."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from pytest_uaef.errors import StoreError
from pytest_uaef.models import (
    AgentDesign,
    EvaluationResult,
    RedactedRun,
    Run,
    RunHeader,
    Trial,
    to_json,
    to_plain,
)
from pytest_uaef.models.run import FORMAT
from pytest_uaef.models.usage import fill_usage
from pytest_uaef.privacy import PLACEHOLDER, Redactor, redact_id
from pytest_uaef.privacy.ids import FORMAT_1_HASH, REDACTED, format_1_id
from pytest_uaef.privacy.wildcards import as_pattern, could_be_equal
from pytest_uaef.settings import Settings
from pytest_uaef.store.case_ids import CaseIds, CaseRef, Redactions, numbered, without_number
from pytest_uaef.store.digests import contents, has_placeholder, stored_digests
from pytest_uaef.store.result_lines import StoredLine
from pytest_uaef.store.results import StoredResults, as_stored

R = TypeVar("R", bound=RunHeader)

_FREE_TEXT = ("experiment_objective", "status_reason", "failures", "agent_design", "settings")


class RedactedResult(NamedTuple):
    """A result as plain data, without its ids.

    `text` redacts other text with the same placeholders. `counts` has the values replaced, by kind.
    """

    data: dict[str, Any]
    text: Callable[[str], str]
    counts: Counter[str]

    @property
    def system_prompt(self) -> str | None:
        """Only the result's own labels show that a name in the prompt is a customer's."""
        return next(iter(contents(self.data["trace"], "system")), None)


class _Loaded(NamedTuple):
    trial: Trial
    case: CaseRef
    results: list[RedactedResult]
    error: StoreError | None


class RunRedactor:
    """Redacts by the settings. With `keep_pii`, it changes nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._patterns = settings, settings.pii_patterns
        self._on = not settings.keep_pii
        if self._patterns:
            Redactor(self._patterns)  # A bad pattern is refused now, not at the first result.

    def id(self, text: str) -> str:
        return _redact_id(text, *self._patterns.items()) if self._on else text

    def value(self, value: Any) -> Any:
        """Give any value as redacted plain data."""
        plain = to_plain(value)
        return Redactor(self._patterns).redact(plain) if self._on else plain

    def result(self, result: EvaluationResult) -> RedactedResult:
        return self._redacted(_plain_result(result))

    def _redacted(self, plain: dict[str, Any]) -> RedactedResult:
        if not self._on:
            return RedactedResult(plain, str, Counter())
        redactor = Redactor(self._patterns)
        return RedactedResult(redactor.redact(plain), redactor.redact, Counter(redactor.counts))

    def lone_result(self, result: EvaluationResult) -> RedactedResult:
        """Redact a result that is stored outside any run, and so carries its own ids."""
        redacted, case = self.result(result), CaseRef(result.case_id, result.inputs)
        case_id = self.case_id(case, self.case_ids([case]), [redacted])
        redacted.data.update(test=self.id(result.test), case_id=case_id)
        return redacted

    def case_ids(self, cases: Sequence[CaseRef]) -> CaseIds:
        return CaseIds(cases, self.id)

    def case_id(self, case: CaseRef, ids: CaseIds, results: Sequence[RedactedResult]) -> str:
        if not self._on:
            return case.id
        results = results or self._in_place_of_results(case)

        def text(text: str) -> str:
            for result in results:
                text = result.text(text)
            return text

        def inputs() -> Any:
            if not results:
                return self.value(case.inputs)
            first = results[0].data
            stored = first.get("inputs")
            return contents(first["trace"], "user") if stored in (None, [None]) else stored

        anything = any(result.counts for result in results) or (
            case.find_hash() is not None and has_placeholder([each.data for each in results])
        )
        return ids.stored_id(case, Redactions(inputs, anything, text))

    def _in_place_of_results(self, case: CaseRef) -> list[RedactedResult]:
        if case.context is None:
            return []
        known = {"trace": {}, "context": case.context, "inputs": case.inputs}
        return [self._redacted(to_plain(known))]

    def trial(
        self, trial: Trial, case: CaseRef, ids: CaseIds, results: Sequence[RedactedResult]
    ) -> Trial:
        """Give the trial with ids and digests that depend only on what is stored in the clear."""
        if not self._on:
            return trial
        digests = stored_digests(trial, [result.data for result in results])
        results = results or self._in_place_of_results(case)
        test, case_id = self.id(trial.test), self.case_id(case, ids, results)
        error = trial.error
        if error and case_id != case.id and case.find_hash():
            (error,) = _without_ids([error], {case.id})
        for result in results if error else ():
            error = result.text(error or "")
        update = digests | {
            "test": test,
            "case_id": case_id,
            # With a value taken out of it, a node id would select nothing.
            "nodeid": trial.nodeid if (test, case_id) == trial.key else trial.nodeid and test,
            "tags": [self._label(tag, results) for tag in trial.tags],
            "tools": trial.tools and sorted(set(map(self.id, trial.tools))),
            "variant": {self.id(n): self._label(v, results) for n, v in trial.variant.items()},
            "error": error and self.value(error),
        }
        if case_id != case.id or digests["case_digest"] != trial.case_digest:
            update["format_1_identity"] = format_1_id(case.id, self._patterns), trial.case_digest
        return trial.model_copy(update=update)

    def _label(self, text: str, results: Sequence[RedactedResult]) -> str:
        """Redact a tag or a variant's value as an id, and by what its results reveal."""
        for result in (each for each in results if each.counts):
            text = result.text(text)
        return self.id(PLACEHOLDER.sub(REDACTED, text))

    def design(self, design: AgentDesign) -> AgentDesign:
        return AgentDesign(**self.value(design))

    def header(self, run: R) -> R:
        """Give a copy in which the header's own fields are redacted."""
        texts = self.value({name: getattr(run, name) for name in _FREE_TEXT})
        if self._on:
            texts = json.loads(FORMAT_1_HASH.sub(REDACTED, to_json(texts)))
        texts["agent_design"] = AgentDesign(**texts["agent_design"])
        texts["settings"]["keep_pii"] = not self._on
        ids = {name: list(map(self.id, getattr(run, name))) for name in ("datasets", "deselected")}
        return run.model_copy(update=texts | ids)

    def run(self, run: Run, *, upgrade: bool = False) -> Run:
        """Give a `RedactedRun` or, with `keep_pii`, the run as it is.

        With `upgrade`, a redacted run of format 1 is redacted again, which replaces its ids and
        digests. A result that cannot be read fails when it is asked for, as it did before.
        """
        is_redacted = isinstance(run, RedactedRun) and isinstance(run.results, StoredResults)
        if not self._on or (is_redacted and not (upgrade and run.format < FORMAT)):
            return run
        fill_usage(run)
        loaded = [self._load(run, trial) for trial in run.trials]
        trials, counts = self._trials(loaded), Counter(run.redacted)
        lines: list[str | StoreError] = []
        for trial, (_, _, results, error) in zip(trials, loaded, strict=True):
            ids = {"test": trial.test, "case_id": trial.case_id}
            lines += [to_json(each.data | ids) for each in results]
            lines += [error] * trial.evaluations if error else []
            counts = sum((each.counts for each in results), counts)

        def line(index: int) -> tuple[StoredLine, str]:
            if isinstance(text := lines[index], str):
                return StoredLine(json.loads(text), []), f"{run.name}, result {index + 1}"
            assert isinstance(run.results, StoredResults)
            if (stored := run.results.line(index))[0].encoded().is_sealed:
                return stored
            raise text

        update = {"format": FORMAT, "trials": trials, "redacted": dict(sorted(counts.items()))}
        design = _with_stored_prompt(run.agent_design, loaded)
        copy = self.header(run.model_copy(update={"agent_design": design}))
        copy = copy.model_copy(update=update)
        replaced = {
            old.case_id
            for old, new in zip(run.trials, trials, strict=True)
            if old.case_id != new.case_id
        }
        copy.failures = _without_ids(copy.failures, replaced)
        return as_stored(copy, StoredResults(line, len(lines), self._settings))

    def _load(self, run: Run, trial: Trial) -> _Loaded:
        try:
            results, error = run.results_of(trial), None
        except StoreError as caught:  # Such as encrypted ones, without the key.
            results, error = [], caught
        case = CaseRef(trial.case_id, results[0].inputs if results else None)
        return _Loaded(trial, case, list(map(self.result, results)), error)

    def _trials(self, loaded: list[_Loaded]) -> list[Trial]:
        cases: dict[str, dict[str, _Loaded]] = {}
        for each in sorted(loaded, key=lambda each: each.trial.position or 0):
            own = cases.setdefault(each.trial.test, {})
            if not own.setdefault(each.case.id, each).results:
                own[each.case.id] = each
        ids = {test: self.case_ids([e.case for e in own.values()]) for test, own in cases.items()}
        unique, trials = UniqueIds(), []
        for trial, case, results, _ in loaded:
            redacted = self.trial(trial, case, ids[trial.test], results)
            if not results:
                redacted.case_id = self._id_without_results(
                    cases[trial.test][case.id], ids[trial.test]
                )
            if redacted.case_id != case.id:
                redacted.nodeid = trial.nodeid and redacted.test
                if trial.position is None:
                    # The dataset's order is unknown, so this number must not pass for that order's.
                    number = ids[trial.test].positions[case.id] + 1
                    redacted.case_id = f"{without_number(redacted.case_id)}~old{number}"
            trials.append(unique.assign(trial.key, redacted))
        return trials

    def _id_without_results(self, other: _Loaded, ids: CaseIds) -> str:
        """`other` is a trial of the same case, with results if any has some."""
        if other.results:
            return self.case_id(other.case, ids, other.results)
        # The input is unknown, so its hash may depend on personal data.
        return ids.without_hash(other.case)


class UniqueIds:
    """Gives all trials of a case the id of its first, and never gives two cases the same."""

    def __init__(self) -> None:
        self._given: dict[tuple[str, str], str] = {}
        self._taken: set[tuple[str, str]] = set()

    def assign(self, real_key: tuple[str, str], trial: Trial) -> Trial:
        if real_key not in self._given:
            case_id, number = trial.case_id, 1
            while (trial.test, case_id) in self._taken:
                number += 1
                case_id = numbered(trial.case_id, number)
            self._given[real_key] = case_id
            self._taken.add((trial.test, case_id))
        if (case_id := self._given[real_key]) == trial.case_id:
            return trial
        return trial.model_copy(update={"case_id": case_id, "nodeid": trial.nodeid and trial.test})


def _with_stored_prompt(design: AgentDesign, loaded: list[_Loaded]) -> AgentDesign:
    """Give the design with its prompt as a result has it, if it is the prompt of one."""
    prompts = {result.system_prompt for each in loaded for result in each.results}
    real = as_pattern(design.system_prompt or "")
    for prompt in sorted(filter(None, prompts)):
        if prompt == design.system_prompt or could_be_equal(real, as_pattern(prompt)):
            return design.model_copy(update={"system_prompt": prompt})
    return design


def _without_ids(messages: list[str], case_ids: set[str]) -> list[str]:
    if not (messages and case_ids):
        return messages
    longest_first = "|".join(map(re.escape, sorted(case_ids, key=len, reverse=True)))
    return [re.sub(rf"(?<!\w)(?:{longest_first})(?!\w)", REDACTED, each) for each in messages]


@lru_cache(maxsize=256)
def _redact_id(text: str, *patterns: tuple[str, str]) -> str:
    return redact_id(text, dict(patterns))


def _plain_result(result: EvaluationResult) -> dict[str, Any]:
    trace = result.trace
    in_messages = [call for message in trace.messages for call in message.tool_calls]
    if in_messages and list(map(id, in_messages)) == list(map(id, trace.tool_calls or ())):
        # Reading derives them from the messages again.
        result = result.model_copy(update={"trace": trace.model_copy(update={"tool_calls": None})})
    plain: dict[str, Any] = to_plain(result)
    for name in ("test", "case_id"):
        plain.pop(name, None)
    # Placeholders are numbered in this order, so that a trace's do not depend on its scores.
    return {key: plain.pop(key) for key in ("trace", "ground_truth") if key in plain} | plain
