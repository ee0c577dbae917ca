"""Forking while the evaluator's threads are at work."""

import sys
import threading
from functools import cached_property

from pytest_uaef._util.forks import ForkSafeLock, on_fork

_LONGEST_WAIT = 2

# A fork waits for this. A child forked while a local store is locked could never take that lock.
storing = ForkSafeLock()
_forking = threading.local()


def _wait_for_the_store() -> None:
    _forking.holds = storing.lock.acquire(timeout=_LONGEST_WAIT)


def _let_it_go_on() -> None:
    if _forking.holds:
        storing.lock.release()


def _unlock_cached_properties() -> None:
    """In Python 3.11 each has one lock for all instances, which is held while it is computed."""
    modules = [each for name, each in sys.modules.items() if name.startswith("pytest_uaef.")]
    classes = {v for module in modules for v in vars(module).values() if isinstance(v, type)}
    for member in (each for owner in classes for each in vars(owner).values()):
        if isinstance(member, cached_property):
            vars(member)["lock"] = threading.RLock()


on_fork(before=_wait_for_the_store, after_in_parent=_let_it_go_on)
if sys.version_info < (3, 12):
    on_fork(after_in_child=_unlock_cached_properties)
