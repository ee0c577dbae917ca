"""What the agent spent: in one trial, over the cases of a run, and against a baseline."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from math import fsum, inf
from typing import Literal, Self, get_args

from pytest_uaef.errors import StoreError
from pytest_uaef.models.base import Model
from pytest_uaef.models.numbers import TOLERANCE, mean
from pytest_uaef.models.result import EvaluationResult
from pytest_uaef.models.run import Run
from pytest_uaef.models.trace import AgentTrace
from pytest_uaef.models.trial import Quantity, Trial

QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)


def trial_usage(results: Sequence[EvaluationResult]) -> dict[Quantity, float]:
    """Add up a test's traces. A quantity that any of them lacks is left out.

    A trace that was evaluated twice was paid for once.
    """
    if len(results) == 1:
        return _trace_usage(results[0].trace)
    distinct = {_identity(result.trace): result.trace for result in results}
    parts = list(map(_trace_usage, distinct.values()))
    known = (name for name in QUANTITIES if parts and all(name in part for part in parts))
    return {name: fsum(part[name] for part in parts) for name in known}


def _trace_usage(trace: AgentTrace) -> dict[Quantity, float]:
    # An agent that failed half way would pass for a cheap one.
    if trace.error is not None:
        return {}
    read, written = trace.input_tokens, trace.output_tokens
    tokens = None if read is None or written is None else read + written
    values = zip(QUANTITIES, (trace.cost, tokens, trace.latency), strict=True)
    return {name: float(v) for name, v in values if v is not None and 0 <= v < inf}


def _identity(trace: AgentTrace) -> tuple[object, ...]:
    spent = trace.cost, trace.input_tokens, trace.output_tokens, trace.latency
    said = trace.final_answer, *(message.content for message in trace.messages)
    calls = repr([(call.name, call.id, call.arguments) for call in trace.tool_calls or ()])
    return *spent, *said, calls, trace.trace_id, trace.session_id, trace.timestamp


def fill_usage(run: Run) -> None:
    """Give the trials of a format 1 run, which have no usage, what their results show."""
    for trial in run.trials if run.format == 1 and run.results else ():
        with suppress(StoreError):  # Such as encrypted ones, without the key.
            trial.usage = trial.usage or trial_usage(run.results_of(trial))


def known_values(trials: Iterable[Trial], quantity: Quantity) -> list[float]:
    return [trial.usage[quantity] for trial in trials if quantity in trial.usage]


class UsageFigures(Model):
    """One quantity for each agent run, over the `cases` that have it. Cases weigh equally."""

    mean: float
    median: float
    p95: float
    cases: int

    @classmethod
    def of(cls, cases: Iterable[Sequence[float]]) -> Self | None:
        """`cases` gives the known values of each case. Without any, there are no figures."""
        known = [values for values in cases if values]
        if not known:
            return None
        weighted = sorted((v, 1 / len(values) / len(known)) for values in known for v in values)
        shares = list(accumulate(weight for _, weight in weighted))
        low, high, p95 = (
            weighted[at][0]
            for at in (
                bisect_left(shares, 0.5 - TOLERANCE),
                bisect_right(shares, 0.5 + TOLERANCE),
                bisect_left(shares, 0.95 - TOLERANCE),
            )
        )
        average = mean([mean(values) for values in known])
        return cls(mean=average, median=(low + high) / 2, p95=p95, cases=len(known))


class UsageComparison(Model):
    """One quantity on the shared cases that have it in both runs.

    If none has, a side holds what is known of it alone. `limit` is the rise in the mean, in
    percent, that `max_increase` allows, and only a quantity with one has a `verdict`. `evidence`
    says why a rise past it is taken to be real. `first_trials_only` is true if the baseline's
    later trials were left out, because they were cheaper or faster than its first.
    """

    quantity: Quantity
    baseline: UsageFigures | None = None
    current: UsageFigures | None = None
    cases: int = 0
    first_trials_only: bool = False
    limit: float | None = None
    verdict: Literal["within", "exceeded", "inconclusive", "unknown"] | None = None
    evidence: str | None = None
    p_value: float | None = None

    @property
    def percent_change(self) -> float | None:
        """That of the mean. It is infinite for a rise from 0."""
        if not (self.cases and self.baseline and self.current):
            return None
        if self.baseline.mean == 0:
            return inf if self.current.mean else 0.0
        return round(100 * (self.current.mean / self.baseline.mean - 1), 7)

    def describe_rise(self) -> str:
        """As in "mean cost rose 300% ($0.0010 to $0.0040), past the limit of 25%"."""
        assert self.baseline is not None
        assert self.current is not None
        before, now = (format_amount(self.quantity, s.mean) for s in (self.baseline, self.current))
        rise = f"{self.percent_change:,.1f}% ({before} to {now})"
        rise = rise if self.baseline.mean else f"from {before} to {now}"
        return f"mean {self.quantity} rose {rise}, past the limit of {self.limit:g}%"


def format_amount(quantity: Quantity, value: float) -> str:
    """Dollars, a count of tokens or a time. What is not 0 never reads as 0."""
    if quantity == "cost":
        return f"${_rounded(value, 2 if value >= 1 else 4)}"
    if quantity == "tokens":
        return _rounded(value, 0)
    return f"{_rounded(value, 2)} s" if value >= 1 else f"{_rounded(1000 * value, 0)} ms"


def _rounded(value: float, places: int) -> str:
    """With more places where it takes them to show two digits."""
    if not value:
        return "0"
    exponent = int(f"{value:.1e}".partition("e")[2])
    return f"{value:,.{max(places, 1 - exponent)}f}".removesuffix(".0")
