"""Users' code that ends with something other than an `Exception`."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_uaef.errors import describe_exception

__tracebackhide__ = True


@contextmanager
def exits_as_errors(who: str) -> Iterator[None]:
    """Turn a cancellation, `sys.exit` and their like into a RuntimeError.

    They would pass every handler, and end more than one case. Ctrl-C and pytest's outcomes pass.
    """
    try:
        yield
    except BaseException as error:
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if isinstance(error, Exception | KeyboardInterrupt) or "OutcomeException" in kinds:
            raise
        how = "was cancelled" if "CancelledError" in kinds else "exited"
        raise RuntimeError(f"The {who} {how}: {describe_exception(error)}") from error
