"""Every setting, with its type and default."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, field_validator
from pydantic_core import to_jsonable_python

from pytest_uaef.models import Model
from pytest_uaef.models.comparison import Gate
from pytest_uaef.models.dimensions import dimension_key
from pytest_uaef.models.numbers import Fraction
from pytest_uaef.models.trace import Amount
from pytest_uaef.models.trial import Quantity
from pytest_uaef.settings.judge import InsightSettings, JudgeSettings, Seconds
from pytest_uaef.settings.storage import EncryptionSettings, StorageSettings

DEFAULT_FOLDER = ".uaef"
AGENT_TIMEOUT = 120
# Those that decide a comparison.
GATE_SETTINGS = (
    "gate",
    "threshold",
    "metrics",
    "dimension_weights",
    "ignore_tools",
    "max_increase",
)
THRESHOLD = 5

Percent = Annotated[float, Field(ge=0, le=100)]


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return pattern


def _names_a_run(name: str) -> str:
    if name in ("latest", "baseline") or name.startswith("git:"):
        raise ValueError(f"{name!r} already has a meaning as a reference; choose another name")
    return name


def _is_a_label(name: str) -> str:
    if not (name.isprintable() and 0 < len(name.encode()) <= 80):
        raise ValueError("use 1 to 80 printable characters")
    return name


Pattern = Annotated[str, AfterValidator(_compiles)]
Label = Annotated[str, AfterValidator(_is_a_label)]


class MetricSettings(Model):
    """`regression_threshold`, and whichever options the metric itself takes."""

    model_config = ConfigDict(extra="allow")

    regression_threshold: Percent | None = None


class AwsSettings(Model):
    region: str | None = None


class Settings(Model):
    """Fields marked `exclude` stay out of a run's snapshot: they are local, or may be secret."""

    root: Path = Field(default_factory=Path.cwd, exclude=True)
    config: Path | None = Field(None, exclude=True)
    store: str = Field(DEFAULT_FOLDER, exclude=True)
    report: list[Path] = Field(default_factory=list, exclude=True)
    baseline: str | None = Field(None, exclude=True)
    replay: str | None = Field(None, exclude=True)
    shard: str | None = Field(None, exclude=True)
    explain: bool = Field(False, exclude=True)
    set_baseline: bool = Field(False, exclude=True)
    run: Annotated[Label, AfterValidator(_names_a_run)] | None = Field(None, exclude=True)
    experiment: Label = Field("default", exclude=True)
    experiment_objective: str | None = Field(None, exclude=True)

    gate: Gate = "evidence"
    threshold: Percent = THRESHOLD
    max_increase: dict[Quantity, Amount] = Field(default_factory=dict)
    fail_under: dict[str, Fraction] = Field(default_factory=dict)
    repeat: int | None = None
    baseline_trials: int = Field(5, ge=1, le=1000, exclude=True)
    confirm: int | None = Field(None, ge=0)
    by: str | None = None
    ignore_tools: list[str] = Field(default_factory=list)
    metrics: dict[str, MetricSettings] = Field(default_factory=dict)
    dimension_weights: dict[str, Amount] = Field(default_factory=dict)
    tool_error_pattern: Pattern | None = None

    agent: str | None = Field(None, exclude=True)
    agent_timeout: Seconds = AGENT_TIMEOUT
    cassettes: Literal["off", "on", "only", "refresh"] = "off"
    cassette_ignore: list[Pattern] = Field(default_factory=list, exclude=True)
    concurrency: int = Field(32, ge=1, le=1024)
    judge: str | None = None
    judge_cache: Literal["on", "only", "off"] = "on"
    judge_budget: Amount | None = None

    keep_pii: bool = False
    pii_patterns: dict[str, str] = Field(default_factory=dict, exclude=True)

    # The sections of UAEF's own configuration file.
    aws: AwsSettings = Field(default_factory=AwsSettings, exclude=True)
    llm_judge: JudgeSettings = Field(default_factory=JudgeSettings)
    insight: InsightSettings = Field(default_factory=InsightSettings, exclude=True)
    storage: StorageSettings = Field(default_factory=StorageSettings, exclude=True)
    encryption: EncryptionSettings = Field(default_factory=EncryptionSettings, exclude=True)
    log_level: str = Field("INFO", exclude=True)
    enable_caching: bool = Field(True, exclude=True)
    cache_ttl_seconds: int | None = Field(None, gt=0, exclude=True)

    @field_validator("shard")
    @classmethod
    def _is_one_of_several(cls, shard: str | None) -> str | None:
        found = re.fullmatch(r"(\d+)/(\d+)", shard or "")
        if shard and not (found and 1 <= int(found[1]) <= int(found[2])):
            raise ValueError("write the shard's number, from 1, and the count, such as 2/4")
        return f"{int(found[1])}/{int(found[2])}" if found else None

    @field_validator("cassettes", mode="before")
    @classmethod
    def _accept_yaml_switches(cls, mode: Any) -> Any:
        return ("on" if mode else "off") if isinstance(mode, bool) else mode

    @field_validator("repeat")
    @classmethod
    def _run_at_least_once(cls, repeat: int | None) -> int | None:
        if repeat is not None and repeat < 1:
            raise ValueError(f"with {repeat} repeats nothing is scored; use 1 or more")
        return repeat

    @field_validator("dimension_weights", mode="before")
    @classmethod
    def _accept_titles(cls, weights: Any) -> Any:
        if not isinstance(weights, dict):
            return weights
        return {dimension_key(str(name)): weight for name, weight in weights.items()}

    @property
    def folder(self) -> Path:
        """Where local files go, also when runs are stored elsewhere or not at all."""
        return self.root / (DEFAULT_FOLDER if self.store in ("aws", "none") else self.store)

    def portable(self) -> dict[str, Any]:
        """Every field but the root as plain data, for a worker on another machine."""
        fields = {name: value for name, value in self if name != "root"}
        whole = {name: dict(fields[name]) for name in ("llm_judge", "encryption")}
        plain: dict[str, Any] = to_jsonable_python(fields | whole)
        return plain

    def options_for(self, metric: str) -> dict[str, Any]:
        chosen = self.metrics.get(metric)
        return (chosen and chosen.model_extra) or {}

    def threshold_for(self, metric: str) -> float:
        """The drop, in percent, past which a metric may count as regressed."""
        own = self.metrics[metric].regression_threshold if metric in self.metrics else None
        return self.threshold if own is None else own
