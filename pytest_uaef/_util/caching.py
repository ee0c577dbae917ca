"""A `cached_property` that takes no lock, as Python's own does from 3.12 on.

In 3.11 all instances share one lock. A child that is forked while a thread holds it would hang.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    def cached_property(compute: Any) -> Any:
        # Not a subclass, which pydantic would take for a field.
        made = functools.cached_property(compute)
        made.lock = nullcontext()
        return made
