"""Flags, ini keys and markers. Values are checked later, by the settings."""

from __future__ import annotations

import os
from typing import Any

import pytest

# Setting: (the name of its value, or None for a switch; help).
FLAGS: dict[str, tuple[str | None, str]] = {
    "baseline": ("REF", "compare with a run: its name or id, latest, baseline, git:REV or a path"),
    "set_baseline": (None, "mark this run as the baseline, if it is complete and passes"),
    "baseline_trials": ("N", "the trials of each case that a new baseline takes (default: 5)"),
    "confirm": ("N", "the most extra trials that the gate may run; 0 turns them off"),
    "run": ("NAME", "name this run (default: run-1, run-2, ...)"),
    "experiment": ("NAME", "the group of runs that has its own latest and baseline"),
    "store": ("DIR|aws|none", "where runs are kept (default: .uaef)"),
    "gate": ("evidence|threshold|off", "which drops fail the build (default: evidence)"),
    "threshold": ("PERCENT", "the drop in a mean that counts (default: 5)"),
    "fail_under": ("METRIC=MEAN", "fail if the run's mean is lower; repeatable"),
    "max_increase": ("QUANTITY=PERCENT", "fail if cost, tokens or latency rise more; repeatable"),
    "by": ("NAME", "show a column for each value of a parameter or dataset column, or each tag"),
    "repeat": ("N", "run each case N times"),
    "replay": ("REF", "score a stored run's traces again, without calling the agent"),
    "cassettes": ("off|on|only|refresh", "record the agent's model calls, and play them back"),
    "shard": ("I/N", "run one of N parts of the cases; `uaef merge` joins them and gates"),
    "explain": (None, "add a model's reading of the run to the reports"),
    "agent": ("URL|ARN", "run this agent for uaef_trace, in place of the tests' own"),
    "judge": ("SPEC", "the model for judged metrics: bedrock:MODEL or openai:MODEL"),
    "concurrency": ("N", "the most judge or agent calls in flight (default: 32)"),
    "report": ("FILE", "write a report, in the format that the suffix names; repeatable"),
    "keep_pii": (None, "write personal data and credentials unredacted"),
    "config": ("FILE", "the settings file (default: uaef_config.yaml)"),
}
_REPEATABLE = ("fail_under", "max_increase", "report")

INI_ONLY = {
    "experiment_objective": "what the experiment is for",
    "ignore_tools": "globs of tools that no tool metric, cause or gate rule looks at",
    "tool_error_pattern": "a regular expression for tool results that mean failure",
    "metrics": "YAML: each metric's options and regression_threshold",
    "dimension_weights": "YAML: each dimension's weight in the overall score",
    "pii_patterns": "YAML: more kinds of personal data, each a regular expression",
    "judge_cache": "on, off, or only: use the cache alone and fail on a miss",
    "judge_budget": "stop when the judge has cost this many US dollars",
    "agent_timeout": "seconds that an agent may take for one turn",
    "cassette_ignore": "regular expressions, one a line, for text that changes in every request",
    "enable_caching": "false turns the judge's cache off",
    "cache_ttl_seconds": "how long a cached verdict counts",
    "llm_judge": "YAML: the judge's model, sampling and limits",
    "insight": "YAML: the model that explains a report",
    "storage": "YAML: the AWS store's table, bucket, prefix and region",
    "encryption": "YAML: the key that stored traces are encrypted with",
    "aws": "YAML: the default region",
    "log_level": "accepted from UAEF's settings, and unused",
}

MARKERS = {
    "uaef": "(*metrics, pass_rate=None, blocking=True, tags=None, **floors): "
    "score these, and hold floors",
    "uaef_dataset": "(source, *, agent=None, adapter=None, columns=None, sheet=None, ahead=False): "
    "one test for each case",
    "uaef_repeat": "(n, need=None): run each case n times; it passes if `need` of them do",
}


def flag(setting: str) -> str:
    return f"--uaef-{setting.replace('_', '-')}"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("uaef", "agent evaluation")
    for setting, (value, text) in FLAGS.items():
        if value is None:
            group.addoption(flag(setting), action="store_true", default=None, help=text)
        else:
            action = "append" if setting in _REPEATABLE else "store"
            group.addoption(flag(setting), action=action, metavar=value, help=text)
        parser.addini(f"uaef_{setting}", f"default for {flag(setting)}")
    for setting, text in INI_ONLY.items():
        parser.addini(f"uaef_{setting}", text)


def given_flags(config: pytest.Config) -> dict[str, Any]:
    values = {setting: config.getoption(f"uaef_{setting}") for setting in FLAGS}
    return {setting: value for setting, value in values.items() if value is not None}


def ini_overrides(config: pytest.Config) -> dict[str, str]:
    return uaef_overrides(config.getoption("override_ini"))


def uaef_overrides(overrides: list[str] | None) -> dict[str, str]:
    pairs = (text.partition("=") for text in overrides or ())
    return {key: value for key, _, value in pairs if key.startswith("uaef_")}


def has_settings(config: pytest.Config) -> bool:
    """Whether anything may be set, found without loading the settings' libraries."""
    return bool(
        given_flags(config)
        or ini_overrides(config)
        or any(name.startswith("UAEF_") for name in os.environ)
        or (config.rootpath / "uaef_config.yaml").is_file()
        or (config.inipath and b"uaef_" in config.inipath.read_bytes())
    )


def may_name_cassettes(config: pytest.Config) -> bool:
    """Whether the setting may be given, found before pytest has parsed all of its options."""
    given = config.known_args_namespace
    files = [config.inipath, config.rootpath / "uaef_config.yaml"]
    return bool(
        given.uaef_cassettes
        or given.uaef_config
        or "uaef_" in str(given.override_ini)
        or not os.environ.keys().isdisjoint(["UAEF_CASSETTES", "UAEF_CONFIG"])
        or any(
            word in path.read_bytes()
            for path in files
            if path and path.is_file()
            for word in (b"cassettes", b"uaef_config")
        )
    )
