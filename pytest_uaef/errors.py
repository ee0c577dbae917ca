"""Errors that a user can fix. The plugin and the command show them without a traceback."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from pydantic import ValidationError


class UaefError(ValueError):
    """Bad input. The message names the place and the fix."""


class ConfigError(UaefError):
    """A setting, marker, metric name or metric option is wrong."""


class DatasetError(UaefError):
    """A dataset cannot be read."""


class EmptyDatasetError(DatasetError):
    """A dataset is well formed but holds no case."""


class TraceError(UaefError):
    """An agent's output cannot be turned into a trace."""


class CassetteError(UaefError):
    """A model call can be neither played back nor recorded."""


class ToolStubError(Exception):
    """A stubbed tool's `error`, raised in an agent function that calls the stub."""


class SimulatorError(UaefError):
    """A simulated user failed. If the cause `is_lasting`, every later case would fail alike."""

    def __init__(self, message: str, *, is_lasting: bool = False) -> None:
        super().__init__(message)
        self.is_lasting = is_lasting


class StoreError(UaefError):
    """A stored run cannot be read or written."""


class DamagedError(StoreError):
    """What was stored can be fetched, but is not what it should be."""


class RunNotFoundError(StoreError):
    """A reference matches no run."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists a few."""
    from difflib import get_close_matches

    names = sorted(set(known))
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else ''}."


def first_problem(error: ValidationError) -> str:
    """The first complaint of a validation as `field.path: what is wrong`, without the value."""
    problem = error.errors(include_url=False, include_input=False)[0]
    path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        message = "unknown field"
    return f"{path.lstrip('.')}: {message}" if path else message


def describe_exception(error: BaseException) -> str:
    """An exception as `Type: message`."""
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:  # A user's exception can fail to print itself.
        return type(error).__name__
