"""How a request differs from the recorded one."""

import json
import re
from difflib import unified_diff
from itertools import islice
from textwrap import wrap

from pytest_uaef.cassettes.texts import Plain
from pytest_uaef.privacy import PLACEHOLDER

_MOST_LINES, _WIDTH = 40, 110


def request_diff(recorded: Plain, request: Plain) -> str:
    """Both requests are redacted."""
    for numbered in (False, True):
        sides = _lines(recorded, numbered=numbered), _lines(request, numbered=numbered)
        if lines := list(unified_diff(*sides, "recorded", "now", n=2, lineterm="")):
            more = ["..."] if len(lines) > _MOST_LINES else []
            return "\n".join([*islice(lines, _MOST_LINES), *more])
    return "They differ only in redacted values: one that came twice is now two values."


def _lines(request: Plain, *, numbered: bool) -> list[str]:
    text = json.dumps(request, indent=1, sort_keys=True, ensure_ascii=False)
    text = text if numbered else PLACEHOLDER.sub(r"[\1]", text)
    lines = re.split(r"\n|(?<=\\n)", text)
    return [part for line in lines for part in wrap(line, _WIDTH, drop_whitespace=False)]
