"""What the business metrics share: their options are loaded and checked before any test runs."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import wraps
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BaseModel

from pytest_uaef.errors import ConfigError, describe_exception, suggest
from pytest_uaef.metrics.base import MetricWithOptions, Skip
from pytest_uaef.metrics.registry import register_metric
from pytest_uaef.models import AgentTrace, GroundTruth, MetricScore
from pytest_uaef.settings import Settings

if TYPE_CHECKING:
    from pytest_uaef.judge import Judge


class SoftRuleWarning(UserWarning):
    """A soft rule was not met. It never changes a score or fails a test."""


def _names_a_place(source: str) -> str:
    if source not in ("any", "answer", "metadata") and not source.startswith("tool:"):
        raise ValueError('use "any", "answer", "metadata" or "tool:NAME"')
    return source


Source = Annotated[str, AfterValidator(_names_a_place)] | None
ModelSpec = type[BaseModel] | str | None


@dataclass(frozen=True, eq=False)
class BusinessMetric(MetricWithOptions):
    """`section` is the one of the rule book that it reads. If `required`, it must be there."""

    section: str = field(default="", repr=False)
    required: bool = field(default=False, repr=False)
    warns: bool = field(default=True, repr=False)
    session: Settings | None = field(default=None, repr=False)

    def with_options(self, *, name: str | None = None, **options: Any) -> Self:
        return replace(super().with_options(name=name, **options), session=None)

    def configured(self, settings: Settings) -> Self:
        options = {**self._used(settings), **settings.options_for(self.name), **self.options}
        if self.session or not options:
            return self
        if isinstance(options.get("model"), str):
            options["model"] = self._imported(options["model"])
        if options.get("rules") is not None:
            options["rules"] = self._book(options["rules"], options.get("model"), settings)
        if isinstance(options.get("database"), str | PathLike):
            options["database"] = path = settings.root / options["database"]
            if not path.is_file():
                raise ConfigError(f"{self.name}: no file {path}. Give a path from {settings.root}.")
        return replace(self.with_options(**options), session=settings)

    def _imported(self, name: str) -> Any:
        from pkgutil import resolve_name

        try:
            return resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            cause = f"cannot import the model {name!r} ({describe_exception(error)})"
            raise ConfigError(f'{self.name}: {cause}. Write "module:Class".') from None

    def _book(self, rules: Any, model: Any, settings: Settings) -> Any:
        from pytest_uaef.metrics.business.rules import RuleBook, load_rules

        book = rules if type(rules) is RuleBook else load_rules(rules, settings.root, self.section)
        place = rules if isinstance(rules, str | PathLike) else "rules"
        if self.required and not getattr(book, self.section):
            hint = f"Add the section `{self.section}`."
            raise ConfigError(f"{place} has nothing for {self.name} to check. {hint}")
        if hasattr(model, "model_fields") and model.model_config.get("extra") != "allow":
            fields = {*model.model_fields, *model.model_computed_fields}
            for name in sorted(book.rationale_fields.keys() - fields):
                raise ConfigError(
                    f"{place}: {book.rationale_fields[name]} reads {name!r}, which is no "
                    f"parameter, value or field of {model.__name__}. "
                    + suggest(name, {*fields, *book.parameters, *book.values})
                )
        return book

    def fingerprint(self, settings: Settings, judge: Judge | None = None) -> str:
        """By the rules' content and the model's fields, wherever their files lie."""
        given, idle = self.configured(settings).options, ("database", *self.settings)
        options = {name: value for name, value in given.items() if name not in idle}
        if (book := options.get("rules")) is not None:
            options["rules"] = book.meaning
        if model := options.get("model"):
            options["model"] = sorted(model.model_fields)
        return MetricWithOptions.fingerprint(
            replace(self, options=options, settings=()), settings, judge
        )

    def parts(
        self, trace: AgentTrace, truth: GroundTruth | None, judge: Judge | None
    ) -> list[Callable[[], MetricScore]]:
        ready = self.configured(Settings()) if self.options and not self.session else self
        return MetricWithOptions.parts(ready, trace, truth, judge)

    def combined(self, turns: list[MetricScore]) -> MetricScore:
        score = super().combined(turns)
        for text in score.metadata.get("warnings", ()) if self.warns else ():
            self._warn(text)
        return score

    def _warn(self, text: str) -> None:
        from pytest_uaef.privacy import Redactor

        settings = self.session or Settings()
        text = text if settings.keep_pii else Redactor(settings.pii_patterns).redact(text)
        try:
            warnings.warn_explicit(text, SoftRuleWarning, self.name, 0)
        except SoftRuleWarning as warning:
            # Not even `-W error` may make a soft rule block.
            warnings.showwarning(warning, SoftRuleWarning, self.name, 0)


def business_metric(
    section: str = "",
    *,
    needs_option: str | None = None,
    required: bool = False,
    settings: tuple[str, ...] = (),
) -> Callable[[Callable[..., Any]], BusinessMetric]:
    """Declare an opt-in metric. It is skipped if it is named without the option that it needs.

    `settings` fill options of their names, and may bear on the reason but not on the score.
    """

    def declare(function: Callable[..., Any]) -> BusinessMetric:
        name = function.__name__

        @wraps(function)
        def guarded(trace: AgentTrace, **options: Any) -> Any:
            if needs_option and options.get(needs_option) is None:
                raise Skip(f"{name} is not set up: give it the option {needs_option}")
            from pytest_uaef.metrics.business.rationale import NoRationale

            try:
                return function(trace, **options)
            except NoRationale as missing:
                return False, str(missing)

        made = BusinessMetric(
            name,
            guarded,
            "business",
            opt_in=True,
            needs_option=needs_option,
            section=section,
            required=required,
            settings=settings,
            origin=__name__,
        )
        register_metric(made)
        return made

    return declare
