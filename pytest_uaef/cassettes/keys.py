"""A stand-in for API keys, since SDK clients refuse to be built without one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

NO_KEY = "uaef-cassettes-need-no-key"
# The first of each group is set, unless one of the group is.
_VARIABLES = (
    ("OPENAI_API_KEY",),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
)


@contextmanager
def stand_in_keys() -> Iterator[None]:
    lacking = [group[0] for group in _VARIABLES if not any(map(os.environ.get, group))]
    before = {name: os.environ[name] for name in lacking if name in os.environ}
    os.environ.update(dict.fromkeys(lacking, NO_KEY))
    try:
        yield
    finally:
        for name in lacking:
            os.environ.pop(name, None)
        os.environ.update(before)
