"""What a metric is, and how its return value becomes a score."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from pytest_uaef._util.async_bridge import again_if_blocked, run_sync
from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.exits import exits_as_errors
from pytest_uaef.errors import ConfigError, describe_exception, first_problem, suggest
from pytest_uaef.judge import BudgetSpent, DeniedError
from pytest_uaef.metrics.ignored_tools import checked_globs, trace_without, truth_without
from pytest_uaef.metrics.matching.recorded import record_of_turns
from pytest_uaef.metrics.steps import turns_with_earlier
from pytest_uaef.models import AgentTrace, Expectation, GroundTruth, MetricScore, digest, to_plain
from pytest_uaef.models.copying import copy_data
from pytest_uaef.models.numbers import mean
from pytest_uaef.models.trial import Budget
from pytest_uaef.privacy import Redactor
from pytest_uaef.settings import Settings

if TYPE_CHECKING:
    from pytest_uaef.judge import Judge
    from pytest_uaef.metrics.integrations.extra import Extra

PerTurn = bool | Literal["worst"]

# Parameters that we fill in, so they are neither options nor the ground truth.
_SUPPLIED = ("judge", "earlier")


class Skip(Exception):  # noqa: N818 - it is an outcome, not an error.
    """Raised by a metric that does not apply to a trace. The message is the reason."""


class TraceLacksData(Skip):
    """Raised when there is something to check but the trace cannot show it. It misses a floor."""


class _Piece(NamedTuple):
    trace: AgentTrace
    truth: GroundTruth | None
    earlier: AgentTrace | None = None


@dataclass(frozen=True, eq=False)
class Metric:
    """A scoring function with its options. Make one with `@metric`.

    It is not callable: pytest would take a lone function in a marker for the test being marked.
    """

    name: str
    function: Callable[..., Any] = field(repr=False)
    dimension: str
    version: int | str = 1
    needs: tuple[str, ...] = field(default=(), repr=False)
    per_turn: PerTurn = field(default=False, repr=False)
    budget: Budget | None = field(default=None, repr=False)
    settings: tuple[str, ...] = field(default=(), repr=False)
    options: Mapping[str, Any] = field(default_factory=dict)
    by_name_only: bool = field(default=False, repr=False)
    depends_on: Callable[[], object] | None = field(default=None, repr=False)
    # Scored only if it is named itself, or has options.
    opt_in: bool = field(default=False, repr=False)
    # Without this option it can score nothing, so a floor on it is refused.
    needs_option: str | None = field(default=None, repr=False)
    # It calls a service other than the judge.
    remote: bool = field(default=False, repr=False)
    extra: Extra | None = field(default=None, repr=False)
    conversations_only: bool = field(default=False, repr=False)
    # The module that declared it. None for one that the user made by a call, such as `rubric()`.
    origin: str | None = field(default=None, repr=False)
    # Globs of the tools whose calls it is not shown. `configured` fills them in.
    ignored: tuple[str, ...] = field(default=(), repr=False)

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def is_built_in(self) -> bool:
        return (self.origin or "").startswith("pytest_uaef.")

    @property
    def is_tool_metric(self) -> bool:
        """Whether the setting `ignore_tools` holds for it. A safety metric sees every call."""
        matches_calls = "expected_tool_calls" in self.needs and self.dimension != "responsible_ai"
        return self.dimension == "tool_calling" or matches_calls or "ignore_tools" in self.settings

    @property
    def takes_truth(self) -> bool:
        return self._truth_parameter is not None

    @property
    def has_users_code(self) -> bool:
        return self.origin is not None and not self.is_built_in

    @cached_property
    def _source(self) -> str | None:
        try:
            return inspect.getsource(self.function) if self.has_users_code else None
        except (OSError, TypeError):
            return None

    def source_digest(self, settings: Settings) -> str | None:
        """A digest of the function's redacted code, if the user wrote it and it can be found."""
        return self._source and digest(_redacted(self._source, settings), length=10)

    @property
    def is_available(self) -> bool:
        """Those of an extra, such as RAGAS, are once its package is installed."""
        return self.extra is None or self.extra.installed()

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        after_trace = list(inspect.signature(self.function).parameters.values())[1:]
        return [parameter for parameter in after_trace if parameter.name not in _SUPPLIED]

    @cached_property
    def _supplied(self) -> set[str]:
        return inspect.signature(self.function).parameters.keys() & _SUPPLIED

    @cached_property
    def judged(self) -> bool:
        """A function with a `judge` parameter is given the judge, and so costs money."""
        return "judge" in self._supplied

    @cached_property
    def _stated(self) -> list[str]:
        """What it needs of the ground truth."""
        return [name for name in self.needs if name in Expectation.model_fields]

    @cached_property
    def _truth_parameter(self) -> inspect.Parameter | None:
        for index, parameter in enumerate(self._parameters):
            positional = index == 0 and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            required = parameter.default is parameter.empty
            if parameter.name == "ground_truth" or (positional and required):
                return parameter
        return None

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The options that the metric takes: its function's parameters that have a default."""
        return {
            p.name: p.default
            for p in self._parameters
            if p.default is not p.empty and p is not self._truth_parameter
        }

    def with_options(self, *, name: str | None = None, **options: Any) -> Self:
        """A copy with other options. Give it a `name` to score it beside the original."""
        checked = {key: self._checked(key, value) for key, value in options.items()}
        return replace(self, name=name or self.name, options={**self.options, **checked})

    def _checked(self, option: str, value: Any) -> Any:
        if option not in self.defaults:
            hint = suggest(option, self.defaults)
            raise ConfigError(f"{self.name} has no option {option!r}. {hint}")
        try:
            adapter: TypeAdapter[Any] = TypeAdapter(_annotation(self.function, option))
        except Exception:
            return value  # A user's own type, or one that only a type checker can resolve.
        try:
            return adapter.validate_python(value)
        except ValidationError as error:
            raise ConfigError(f"{self.name}, option {option}: {first_problem(error)}") from None
        except PydanticUserError:
            return value  # A model that refers to such a type.

    def configured(self, settings: Settings) -> Self:
        """A copy in which the settings fill the options that were not given."""
        shared = {key: value for key, value in self._used(settings).items() if key in self.defaults}
        ready = self.with_options(**{**shared, **settings.options_for(self.name), **self.options})
        return replace(ready, ignored=globs) if (globs := self._ignored_by(settings)) else ready

    def _ignored_by(self, settings: Settings) -> tuple[str, ...]:
        return checked_globs(settings.ignore_tools) if self.is_tool_metric else ()

    def fingerprint(self, settings: Settings, judge: Judge | None = None) -> str:
        """A digest of all that decides the score, other than the trace and the ground truth."""
        # Defaults are left out, so that a new option keeps old runs comparable.
        options = {k: v for k, v in self.options.items() if digest(v) != digest(self.defaults[k])}
        used = self._used(settings) | ({"judge": judge.identity} if judge and self.judged else {})
        for local in (options, used):
            local.pop("root", None)
        if globs := self._ignored_by(settings):
            used["ignore_tools"] = globs
        if self.depends_on:
            value = self.depends_on()
            used["depends_on"] = value if self.is_built_in else _redacted(value, settings)
        options = options and _redacted(options, settings)
        return digest([str(self.version), options, used], length=10)

    def _used(self, settings: Settings) -> dict[str, Any]:
        return {key: value for key in self.settings if (value := getattr(settings, key))}

    def score(
        self, trace: AgentTrace, ground_truth: GroundTruth | None = None, judge: Judge | None = None
    ) -> MetricScore:
        """Score one trace. A failure of the function gives the status "error", not a number."""
        return self.combined([part() for part in self.parts(trace, ground_truth, judge)])

    def parts(
        self, trace: AgentTrace, truth: GroundTruth | None, judge: Judge | None
    ) -> list[Callable[[], MetricScore]]:
        """The work of scoring, in pieces that may run side by side: each turn, or the whole."""
        trace, truth = trace_without(trace, self.ignored), truth_without(truth, self.ignored)
        pieces = self._turns(trace, truth) or [_Piece(trace, truth)]
        return [partial(self._score_piece, piece, judge) for piece in pieces]

    def _turns(self, trace: AgentTrace, truth: GroundTruth | None) -> list[_Piece] | None:
        """The parts to score one by one, or None to score the whole."""
        if not self.per_turn:
            return None
        stated, parameter = self._stated, self._truth_parameter
        if stated or (parameter and parameter.default is parameter.empty):
            if not (truth and truth.turns) or (stated and _missing(truth, stated) is None):
                return None
            # Turns that the trace does not show are still expected.
            turns = self._split(trace)
            if len(turns) != len(truth.turns):
                turns = [(AgentTrace(), None)] * len(truth.turns)
        else:
            if self.budget and not trace.turn_usage:
                return None
            turns = self._split(trace)
            if all(_missing(turn, self.needs) for turn, _ in turns):
                return None
            if len(turns) == 1 and not (truth and len(truth.turns) == 1):
                return None
        truths = _truth_of_turns(truth if parameter else None, len(turns))
        return [_Piece(t, own, before) for (t, before), own in zip(turns, truths, strict=True)]

    def _split(self, trace: AgentTrace) -> list[tuple[AgentTrace, AgentTrace | None]]:
        if "earlier" in self._supplied:
            return turns_with_earlier(trace)
        return [(turn, None) for turn in trace.turns]

    def _score_piece(self, piece: _Piece, judge: Judge | None) -> MetricScore:
        # What one metric changes must not reach the next, or the stored result.
        trace, truth, earlier = piece if self.is_built_in else _Piece._make(copy_data(tuple(piece)))
        supplied = {"judge": judge, "earlier": earlier}
        try:
            arguments = {
                **self._arguments(trace, truth),
                **{name: supplied[name] for name in self._supplied},
            }
            return self._read(again_if_blocked(partial(self._call, trace, arguments)))
        except Skip as skip:
            return self.skipped(str(skip), trace_lacks_data=isinstance(skip, TraceLacksData))
        except Exception as error:
            code = "judge_stopped" if isinstance(error, BudgetSpent | DeniedError) else None
            return self._outcome(status="error", reasoning=describe_exception(error), code=code)

    def _call(self, trace: AgentTrace, arguments: Mapping[str, Any]) -> Any:
        with exits_as_errors("metric"):
            # `judge.ask` blocks, so on one loop the metrics would take turns.
            return run_sync(self.function(trace, **arguments), may_block=self.judged)

    def skipped(self, reason: str, *, trace_lacks_data: bool = False) -> MetricScore:
        return self._outcome(status="skipped", reasoning=reason, trace_lacks_data=trace_lacks_data)

    def _outcome(self, **fields: Any) -> MetricScore:
        return MetricScore(metric_name=self.name, dimension=self.dimension, **fields)

    def _arguments(self, trace: AgentTrace, truth: GroundTruth | None) -> Mapping[str, Any]:
        if self.conversations_only and trace.turn_count < 2:
            raise Skip("the conversation has fewer than 2 turns")
        stated = self._stated
        if name := _missing(truth, stated):
            raise Skip(f"the ground truth states no {name}")
        if name := _missing(trace, [name for name in self.needs if name not in stated]):
            raise (TraceLacksData if stated else Skip)(f"the trace carries no {name}")
        parameter = self._truth_parameter
        if parameter is None:
            return self.options
        if truth is None and parameter.default is parameter.empty:
            raise Skip("there is no ground truth")
        return {parameter.name: truth, **self.options}

    def _read(self, returned: Any) -> MetricScore:
        value, reason, *rest = returned if isinstance(returned, tuple) else (returned, "")
        if value is None:
            raise Skip(reason or "the metric returned None")
        if isinstance(value, str) or not hasattr(value, "__float__") or not 0 <= value <= 1:
            raise ValueError(f"a metric must return a bool or a number from 0 to 1, not {value!r}")
        metadata = dict(*rest) | ({"pass_or_fail": True} if isinstance(value, bool) else {})
        return self._outcome(
            status="scored", score=float(value), reasoning=str(reason or ""), metadata=metadata
        )

    def combined(self, turns: list[MetricScore]) -> MetricScore:
        """The mean of the turns, or the worst. A pass-or-fail metric passes only if all do."""
        if len(turns) == 1:
            return turns[0]
        numbered = list(enumerate(turns, start=1))
        broken = [(n, t) for n, t in numbered if t.status == "error" or t.trace_lacks_data]
        scored = [(t.score, n, t) for n, t in numbered if t.score is not None]
        number, turn = broken[0] if broken else min(scored)[1:] if scored else numbered[0]
        update: dict[str, Any] = {"reasoning": f"turn {number}: {turn.reasoning}".rstrip(": ")}
        if scored and not broken:
            scores = [score for score, _, _ in scored]
            worst = self.per_turn == "worst" or "pass_or_fail" in turn.metadata
            update["score"] = min(scores) if worst else mean(scores)
            update["metadata"] = turn.metadata | {"per_turn": [t.score for t in turns]}
            update["metadata"] |= record_of_turns(turns)
        return turn.model_copy(update=update)


class MetricWithOptions(Metric):
    """Calling it sets options. It has no `__name__`, so a marker does not take it for a test."""

    def __call__(self, **options: Any) -> Self:
        return self.with_options(**options)


def _redacted(value: Any, settings: Settings) -> Any:
    """Its digest is stored, so it must not let a reader test a guess at a secret in the value."""
    plain = to_plain(value)
    redacted = Redactor(settings.pii_patterns).redact(plain)
    return value if redacted == plain else redacted


def _annotation(function: Callable[..., Any], name: str) -> Any:
    """Resolved alone, so that another parameter's unresolvable type does not hide it."""
    written = inspect.signature(function).parameters[name].annotation
    if written is inspect.Parameter.empty:
        return Any
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    holder = SimpleNamespace(__annotations__={name: written})
    return get_type_hints(holder, scope, include_extras=True)[name]


def _truth_of_turns(truth: GroundTruth | None, count: int) -> list[GroundTruth | None]:
    """Documents and arguments stated for a conversation hold in each turn that states none.

    Where the turns have no truth of their own, the expected output is the last one's.
    """
    if truth is None:
        return [None] * count
    turns = truth.turns
    if len(turns) != count:
        documents = [each for t in (truth, *turns) for each in t.context_documents or ()]
        truth = truth.model_copy(update={"context_documents": documents or None})
        turns = [GroundTruth()] * (count - 1) + [GroundTruth(expected_output=truth.expected_output)]
    standing = {name: getattr(truth, name) for name in ("context_documents", "expected_arguments")}
    return [
        turn.model_copy(update={k: v for k, v in standing.items() if getattr(turn, k) is None})
        for turn in turns
    ]


def _missing(source: object, names: list[str] | tuple[str, ...]) -> str | None:
    return next((name for name in names if getattr(source, name, None) is None), None)
