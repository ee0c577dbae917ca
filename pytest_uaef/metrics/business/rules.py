"""The rule book: read from a file or from Python, and checked before any test runs."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from pytest_uaef._util.caching import cached_property
from pytest_uaef._util.files import read_text
from pytest_uaef._util.yaml import parse_yaml
from pytest_uaef.errors import ConfigError, first_problem, suggest
from pytest_uaef.metrics.business.expressions import parsed
from pytest_uaef.models import Model, to_plain

MAX_BYTES = 1_000_000
# Names that every rule can read.
GIVEN = ("tools", "arguments", "tags", "rationale")


def _formula(value: Any) -> str:
    if type(value) not in (str, int, float):
        raise ValueError("write an expression, in quotes if it starts with [ or {")
    parsed(str(value))
    return str(value)


def _named(rules: Any) -> Any:
    """A list of rules has their names inside it."""
    if not isinstance(rules, list | tuple):
        return rules
    named = {}
    for number, rule in enumerate(rules, start=1):
        if isinstance(rule, Mapping):
            rule = dict(rule)
            name = rule.pop("name", f"rule {number}")
        else:
            name = getattr(rule, "__name__", "").removeprefix("<lambda>") or f"rule {number}"
        if name in named:
            raise ValueError(f"two rules are named {name!r}. Rename one")
        named[name] = rule
    return named


Formula = Annotated[str, BeforeValidator(_formula)]


class Rule(Model):
    """`check` is an expression, or a function whose parameters are the names that it reads."""

    check: Annotated[Any, BeforeValidator(lambda v: v if callable(v) else _formula(v))]
    says: str = ""
    when: Formula | None = None
    soft: bool = False

    @model_validator(mode="before")
    @classmethod
    def _read_short_form(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return {"check": data}
        _refuse_unknown_keys(data, cls)
        return data

    @cached_property
    def names(self) -> set[str]:
        if not callable(self.check):
            return parsed(self.check).names
        parameters = inspect.signature(self.check).parameters.values()
        return {each.name for each in parameters if each.default is each.empty}


class Route(Model):
    """Where the facts of a route come from. Each is an expression."""

    stops: Formula
    legs: Formula
    origin: Formula | None = None
    start: Formula = "0"
    service: Formula = "0"
    opens: Formula | None = None
    deadlines: Formula | None = None
    loads: Formula | None = None
    capacity: Formula | None = None
    arrivals: Formula | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            _refuse_unknown_keys(data, cls)
            if "capacity" in data and "loads" not in data:
                raise ValueError("a capacity cannot be checked without loads. Add them")
        return data


Rules = Annotated[dict[str, Rule], BeforeValidator(_named)]


class RuleBook(Model):
    parameters: dict[str, Any] = Field(default_factory=dict)
    tags: dict[str, dict[str, Any]] = Field(default_factory=dict)
    values: dict[str, Formula] = Field(default_factory=dict)
    constraints: Rules = Field(default_factory=dict)
    kpis: Rules = Field(default_factory=dict)
    arithmetic: dict[str, Formula] = Field(default_factory=dict)
    route: Route | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValueError(f"write a mapping with any of {', '.join(cls.model_fields)}")
        _refuse_unknown_keys(data, cls)
        return {key: value for key, value in data.items() if value is not None}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for tag, overrides in self.tags.items():
            for name in overrides.keys() - self.parameters.keys():
                hint = suggest(name, self.parameters)
                raise ValueError(f"tags.{tag}.{name} is not under `parameters`. {hint}")
        own = [*GIVEN, *self.parameters, *self.values]
        if len(own) != len(set(own)):
            taken = next(name for name in own if own.count(name) > 1)
            raise ValueError(f"the name {taken!r} is taken. Rename the parameter or the value")
        try:
            TopologicalSorter({k: parsed(v).names for k, v in self.values.items()}).prepare()
        except CycleError as cycle:
            raise ValueError(f"values.{cycle.args[1][0]} depends on itself. Fix it") from None
        return self

    def _uses(self) -> Iterator[tuple[str, set[str]]]:
        """Each rule's place, with the names that it reads."""
        for section in ("constraints", "kpis"):
            for name, rule in getattr(self, section).items():
                yield f"{section}.{name}", rule.names | parsed(rule.when or "true").names
        for name, formula in self.arithmetic.items():
            yield f"arithmetic.{name}", {name, *parsed(formula).names}
        for section, formulas in (("values", self.values), ("route", dict(self.route or {}))):
            for name, formula in formulas.items():
                yield f"{section}.{name}", parsed(formula or "null").names

    @cached_property
    def rationale_fields(self) -> dict[str, str]:
        """The names that only a rationale can give, each with a rule that reads it."""
        own = {*GIVEN, *self.parameters, *self.values}
        return {name: place for place, names in self._uses() for name in sorted(names - own)}

    def reach(self, names: Iterable[str]) -> set[str]:
        """The names, and all that the values among them read."""
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += parsed(self.values[name]).names if name in self.values else ()
        return found

    def only(self, section: str) -> "RuleBook":
        """What one metric reads, so that no other's rules bear on it."""
        kept = {name: getattr(self, name) for name in ("parameters", "tags", section)}
        used = self.reach(n for _, names in RuleBook.model_construct(**kept)._uses() for n in names)
        values = {name: formula for name, formula in self.values.items() if name in used}
        return RuleBook.model_construct(**kept, values=values)

    @property
    def meaning(self) -> Any:
        """What decides a score. The rules' wording does not, and the order of the tags does."""
        plain = to_plain(self)
        for rule in (*plain.get("constraints", {}).values(), *plain.get("kpis", {}).values()):
            rule.pop("says", None)
        return [plain, list(self.tags)]


def _refuse_unknown_keys(data: Mapping[str, Any], model: type[Model]) -> None:
    for key in data:
        if key not in model.model_fields:
            raise ValueError(f"{key!r} is not a key here. {suggest(str(key), model.model_fields)}")


def load_rules(
    rules: str | PathLike[str] | Mapping[str, Any] | list[Callable[..., Any]],
    root: Path,
    section: str,
) -> RuleBook:
    """One section, from a file, a mapping like a file's, or just that section's content."""
    if isinstance(rules, str | PathLike):
        path = root / rules
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is over {MAX_BYTES:,} bytes. Split the rules.")
        return _from_text(read_text(path, ConfigError, f"Give a path from {root}."), path, section)
    is_whole = isinstance(rules, Mapping) and not rules.keys().isdisjoint(RuleBook.model_fields)
    return _validated(rules if is_whole else {section: rules}, "rules").only(section)


@lru_cache(maxsize=32)
def _from_text(text: str, path: Path, section: str) -> RuleBook:
    return _validated(parse_yaml(text, path, error=ConfigError), path).only(section)


def _validated(data: Any, place: object) -> RuleBook:
    try:
        return RuleBook.model_validate(data)
    except ValidationError as error:
        problem = first_problem(error)
        raise ConfigError(f"{place}: {problem}{'' if problem[-1] in '.?' else '.'}") from None
