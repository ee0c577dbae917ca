"""The package's one retry loop: exponential backoff with jitter."""

import random
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def retry(
    call: Callable[[], T],
    again: Callable[[Any], bool],
    *,
    first_pause: float,
    longest_pause: float = 3600,
    attempts: int = sys.maxsize,
    seconds: float = float("inf"),
    jitter: float = 0.5,
    extra_pause: Callable[[Any], float] = lambda _: 0,
    sleep: Callable[[float], Any] = time.sleep,
) -> T:
    """Repeat `call` while `again` is true of what it returned or raised, and pass on the last.

    The pause doubles, and is cut by a random share of up to `jitter`. No try starts later than
    `seconds` after the first.
    """
    import tenacity

    def outcome(state: Any) -> Any:
        return state.outcome.exception() if state.outcome.failed else state.outcome.result()

    def pause(state: Any) -> float:
        # Not the shared generator, which the user's tests may have seeded.
        share = random.SystemRandom().uniform(1 - jitter, 1)
        return extra_pause(outcome(state)) + share * doubling(state)

    def last(state: Any) -> Any:
        return state.outcome.result()

    doubling = tenacity.wait_exponential(first_pause, longest_pause)
    return tenacity.Retrying(
        retry=lambda state: again(outcome(state)),
        wait=pause,
        stop=tenacity.stop_after_attempt(attempts) | tenacity.stop_before_delay(seconds),
        sleep=sleep,
        retry_error_callback=last,
    )(call)
