"""A `cached_property` that takes no lock, as Python's own does from 3.12 on.

In 3.11 all instances share one lock. A child that is forked while a thread holds it would hang.
"""

import functools
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:
    # A subclass, so that pydantic does not take it for a field.
    class cached_property(functools.cached_property):  # noqa: N801
        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Threads that race may each compute it, but all get the same value.
            return vars(instance).setdefault(self.attrname, self.func(instance))
