"""Assertion helpers. Each is a function, and also a method of the `uaef` fixture."""

from collections.abc import Sequence
from typing import Any, NoReturn

from pytest_uaef._util.text import truncate_list
from pytest_uaef.adapters import AdapterSpec
from pytest_uaef.comparison.pairing import find_case
from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.metrics import pii_leak
from pytest_uaef.metrics.matching.arguments import Matching
from pytest_uaef.metrics.matching.calls import format_call
from pytest_uaef.metrics.matching.order import in_order
from pytest_uaef.models import (
    AgentTrace,
    EvaluationResult,
    Run,
    ScoringConfig,
    ToolCall,
    to_plain,
)
from pytest_uaef.models.dimensions import OVERALL
from pytest_uaef.models.trial import case_means
from pytest_uaef.report.failure import failure_message
from pytest_uaef.report.text import truncate
from pytest_uaef.scoring.inputs import prepare_trace
from pytest_uaef.scoring.verdict import (
    check_fraction,
    is_below,
    missed_floors,
    unscored_floors,
)
from pytest_uaef.session.record import trial_of_result
from pytest_uaef.settings import Settings, ambient_settings
from pytest_uaef.store import RunOrRef, as_run
from pytest_uaef.store.case_ids import CaseIds, CaseRef
from pytest_uaef.store.redaction import RunRedactor

__tracebackhide__ = True


class Assertions:
    """A `run` is a result, a trace, or a framework's own output."""

    def __init__(self, settings: Settings | None = None, adapter: AdapterSpec = None) -> None:
        self._given_settings = settings
        self._adapter = adapter
        self._case_ids: dict[str, CaseIds] = {}  # By test, for those whose cases are all known.

    @property
    def _settings(self) -> Settings:
        return self._given_settings or ambient_settings()

    def assert_scores(self, result: EvaluationResult, /, **floors: float) -> None:
        """Each named metric, dimension or `overall` was scored, and is at or above its floor.

        With no floors, the result must have `passed`.
        """
        known = {OVERALL, *result.scores, *(each.dimension for each in result.scores.values())}
        for name in floors.keys() - known:
            raise ConfigError(f"The result has no score named {name!r}. {suggest(name, known)}")
        missed = missed_floors(result, {n: check_fraction(n, value) for n, value in floors.items()})
        unscored = unscored_floors([result], (name for name in floors if name not in missed))
        verdicts = [*result.errors, *missed.values(), *unscored]
        if verdicts := verdicts if floors else result.failures:
            redact = RunRedactor(self._settings).result(result).text
            raise AssertionError(failure_message(result, verdicts, missed or [OVERALL], redact))

    def assert_tool_called(
        self,
        run: Any,
        name: str,
        arguments: Any = None,
        /,
        *,
        times: int | None = None,
        **named: Any,
    ) -> ToolCall:
        """A call of that tool had these arguments, and perhaps others. Returns the first one.

        Give the arguments as keywords or as a dict; a value may be a matcher. `times` is the exact
        number of such calls.
        """
        if times is not None and times < 1:
            raise ConfigError(f"times={times}: use 1 or more, or assert_tool_not_called.")
        trace, found, wanted = self._search(run, name, arguments, named)
        if not found:
            self._fail(f"{wanted} was not called", trace, name)
        if times is not None and len(found) != times:
            self._fail(f"{wanted} was called {len(found)} times, not {times}", trace, name)
        return found[0]

    def assert_tool_not_called(
        self, run: Any, name: str, arguments: Any = None, /, **named: Any
    ) -> None:
        """No call of that tool, not even a failed one, had these arguments."""
        trace, found, wanted = self._search(run, name, arguments, named)
        if found:
            self._fail(f"{wanted} was called", trace, name)
        if trace.error is not None:
            self._fail(f"the agent failed, which proves nothing: {trace.error}", trace, name)

    def assert_tool_order(self, run: Any, /, *names: str | Sequence[str]) -> None:
        """These tools were called in this order. Other calls may come between."""
        order = [n for given in names for n in ([given] if isinstance(given, str) else given)]
        if not order:
            raise ConfigError("assert_tool_order needs the names of the tools.")
        trace = self._with_calls(run)
        called = [call.name for call in trace.tool_calls or ()]
        kept = in_order(order, called)
        for step in sorted(set(range(len(order))) - kept):
            fault = (
                "out of order"
                if order.count(order[step]) <= called.count(order[step])
                else "missing"
            )
            self._fail(f"step {step + 1}, {order[step]}, is {fault} in {' -> '.join(order)}", trace)

    def assert_no_pii(self, run: Any, /, *, allow: Sequence[str] = ()) -> None:
        """No reply holds personal data or a credential, other than kinds in `allow`."""
        score = (
            pii_leak.with_options(allow=allow).configured(self._settings).score(self._trace(run))
        )
        if score.score != 1:
            raise AssertionError(score.reasoning)

    def assert_no_regression(
        self, current: EvaluationResult | RunOrRef, baseline: RunOrRef | None
    ) -> None:
        """A run passes the gate against the baseline, or one result holds its case's scores.

        One result is no evidence about noise, so any drop past the threshold fails. A result whose
        case the baseline lacks, or has with another input or ground truth, fails too.
        """
        if baseline is None:
            raise AssertionError("there is no baseline to compare with; pass --uaef-baseline=REF")
        before = as_run(baseline, self._settings)
        scored = current if isinstance(current, EvaluationResult) else None
        if isinstance(current, EvaluationResult):
            faults = self._drops(current, before)
        else:
            from pytest_uaef.comparison.compare import compare  # It needs numpy, a slow import.

            gated = self._settings.gate.replace("off", "evidence")
            settings = self._settings.model_copy(update={"gate": gated})
            comparison = compare(before, as_run(current, settings), settings)
            faults = [each.message for each in comparison.failures]
        if faults:
            raise AssertionError("\n".join(RunRedactor(self._settings).value([scored, faults])[1]))

    def _drops(self, result: EvaluationResult, baseline: Run) -> list[str]:
        current = self._as_stored(result)
        found, key = find_case(baseline, current), current.trials[0].key
        if found.is_edited:
            return [f"{key} has another input or ground truth than in {baseline.name}"]
        means = case_means([found.trials])
        if any(case_means([twin]) != means for twin in found.twins):
            return [
                f"{key} could be any of {len(found.twins) + 1} cases of {baseline.name} that "
                "differ only in a redacted value. Use uaef.assert_no_regression in a test, or "
                "give each case an id without personal data"
            ]
        infos = baseline.metrics
        names = [name for name in result.scores if name in means and infos[name].gated]
        faults = [] if names else [f"{baseline.name} has no scores of {key} to compare with"]
        for name in names:
            (before,), now = means[name], result.scores[name].score
            if now is None:
                faults.append(f"{name} was scored in {baseline.name}, but is not now")
            elif is_below(now, before * (1 - self._settings.threshold_for(name) / 100)):
                reason = result.scores[name].reasoning
                faults.append(
                    f"{name} fell from {before:.3f} in {baseline.name} to {now:.3f}: {reason}"
                )
        return result.errors + faults

    def _as_stored(self, result: EvaluationResult) -> Run:
        """Give a run of this one result. It has a position only if its test's cases are known."""
        redactor, trial = (
            RunRedactor(self._settings),
            trial_of_result(result, ScoringConfig(), alone=True),
        )
        ids = self._case_ids.get(result.test)
        trial.position = ids.positions.get(result.case_id) if ids else None
        if ids and trial.position is not None:
            case = ids.cases[trial.position]
        else:
            case = CaseRef(result.case_id, result.inputs)
            ids = redactor.case_ids([case])
        redacted = redactor.result(result)
        trial = redactor.trial(trial, case, ids, [redacted])
        stored = EvaluationResult.model_validate(redacted.data)
        return Run(name="this run", trials=[trial], results=[stored])

    def _trace(self, run: Any) -> AgentTrace:
        if isinstance(run, EvaluationResult):
            return run.trace
        return prepare_trace(run, self._adapter, self._settings)

    def _with_calls(self, run: Any) -> AgentTrace:
        trace = self._trace(run)
        if trace.tool_calls is None:
            raise AssertionError("the trace carries no call data; pass the agent's messages")
        return trace

    def _search(
        self, run: Any, name: str, arguments: Any, named: dict[str, Any]
    ) -> tuple[AgentTrace, list[ToolCall], str]:
        if not (isinstance(name, str) and name):
            raise ConfigError(f"Name one tool, as text, not {name!r}.")
        trace, fits = self._with_calls(run), Matching(subset=True).values
        wanted = [each for each in (arguments, named or None) if each is not None]
        calls = [call for call in trace.tool_calls or () if call.name == name]
        if wanted and any(c.lacks_arguments for c in calls):
            self._fail(f"the trace carries no arguments for {name}", trace, name)
        found = [call for call in calls if all(fits(each, call.arguments) for each in wanted)]
        shown = (
            arguments
            if isinstance(arguments, dict) or arguments is None
            else {"matching": arguments}
        )
        call = ToolCall(name=name, arguments=to_plain({**(shown or {}), **named}))
        return trace, found, format_call(call) if wanted else name

    def _fail(self, verdict: str, trace: AgentTrace, first: str | None = None) -> NoReturn:
        calls = sorted(trace.tool_calls or (), key=lambda call: call.name != first)
        lines = [verdict, "the agent called:" if calls else "the agent called nothing"]
        lines += [f"  {line}" for line in truncate_list(list(map(format_call, calls)), 10)]
        redacted = RunRedactor(self._settings).value([trace, lines])[1]
        raise AssertionError("\n".join(truncate(line, 200) for line in redacted))


_ambient = Assertions()
assert_scores = _ambient.assert_scores
assert_tool_called = _ambient.assert_tool_called
assert_tool_not_called = _ambient.assert_tool_not_called
assert_tool_order = _ambient.assert_tool_order
assert_no_pii = _ambient.assert_no_pii
assert_no_regression = _ambient.assert_no_regression
