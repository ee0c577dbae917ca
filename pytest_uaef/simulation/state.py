"""Taking a snapshot of the state that an agent left."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, MappingView
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from pytest_uaef._util.async_bridge import run_sync, using_loop
from pytest_uaef._util.exits import exits_as_errors
from pytest_uaef.agents.conversation import Snapshot
from pytest_uaef.errors import ConfigError, describe_exception
from pytest_uaef.metrics.matching.arguments import as_json
from pytest_uaef.models import to_plain
from pytest_uaef.models.plain import needs_marks

if TYPE_CHECKING:
    from pytest_uaef._util.loops import BorrowedLoop

__tracebackhide__ = True


def snapshot_by(
    function: Callable[..., Any] | None, loop: "BorrowedLoop | None" = None
) -> Snapshot | None:
    """Check the value of `uaef_state`. The function gets `session_id` if it asks for it.

    An async one is awaited on `loop`, if that is given.
    """
    if function is None:
        return None
    if not callable(function):
        raise ConfigError(
            f"uaef_state must return a function, not a {type(function).__name__}: the snapshot is "
            "taken after the agent has run. Return, say, `lambda: {'orders': db.orders}`."
        )

    def snapshot(session_id: str | None) -> dict[str, Any]:
        try:
            with exits_as_errors("function"):
                given = function(session_id=session_id) if _takes_session(function) else function()
                state = _awaited(given, loop)
            plain = to_plain(state if needs_marks(state) else _as_data(state))
        except _LoopBusyError:
            raise ConfigError(
                "uaef_state is async and needs its fixtures' event loop, which cannot run while "
                "an async test is in uaef.evaluate. Call `await asyncio.to_thread(uaef.evaluate, "
                "run)`, with one loop_scope for the test and the fixtures, or use uaef_trace."
            ) from None
        except Exception as error:
            raise ConfigError(
                "uaef_state gave no snapshot, so the agent was not scored: its function raised "
                + describe_exception(error)
            ) from error
        if not isinstance(plain, dict):
            raise ConfigError(
                f"The function of uaef_state must return a mapping, not a {type(state).__name__}."
            )
        return plain

    return snapshot


class _LoopBusyError(Exception):
    """Waiting for the loop would never end."""


def _awaited(value: Any, loop: "BorrowedLoop | None") -> Any:
    if loop and inspect.isawaitable(value) and not loop.can_be_waited_on:
        if inspect.iscoroutine(value):
            value.close()
        raise _LoopBusyError
    with using_loop(loop):
        return run_sync(value)


def _takes_session(function: Callable[..., Any]) -> bool:
    try:
        return "session_id" in inspect.signature(function).parameters
    except ValueError:  # Some built-in functions have no signature.
        return False


def _as_data(value: Any) -> Any:
    """Open what databases return and `to_plain` would make text: rows, cursors and decimals."""
    if isinstance(value, Decimal) and value.is_finite():
        return as_json(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, Iterator | MappingView):  # Before rows: a cursor may have keys too.
        value = list(value)  # type: ignore[arg-type]
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, BaseModel) or hasattr(value, "keys"):
        value = dict(value)
    if isinstance(value, Mapping):
        return {key: _as_data(item) for key, item in value.items()}
    return [_as_data(item) for item in value] if isinstance(value, list | tuple) else value
