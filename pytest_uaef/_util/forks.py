"""A forked child has none of its parent's threads, so nothing would free what they held."""

import os
import threading
from collections.abc import Callable

# Windows has no fork.
on_fork: Callable[..., None] = getattr(os, "register_at_fork", lambda **_: None)


class ForkSafeLock:
    """A lock that is free in a forked child. It lives for good, so make one only at import."""

    def __init__(self) -> None:
        self._renew()
        on_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = threading.Lock()

    def __enter__(self) -> None:
        self.lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.lock.release()
