"""JSON that loses nothing silently. Every fault is a ValueError with the cause and the fix."""

import json
from typing import Any

from pytest_uaef._util.json import MAX_DEPTH, is_deeper_than, without_repeats

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten the data."


# pandas writes a blank cell as NaN.
_DECODER = json.JSONDecoder(
    object_pairs_hook=without_repeats,
    parse_constant=lambda name: None if name == "NaN" else float(name),
    strict=False,
)


def parse_json(text: str) -> Any:
    try:
        data = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        hint = "Close every bracket and quote; remove comments, ``` fences and trailing commas."
        if error.msg == "Extra data":
            hint = "Several values belong in a list, or one to a line in a .jsonl file."
        raise ValueError(
            f"not valid JSON at {line}character {error.colno} ({error.msg}). {hint}"
        ) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and is_deeper_than(MAX_DEPTH, data):
        raise ValueError(_TOO_DEEP)
    return data
