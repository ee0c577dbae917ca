"""A cassette on disk: one trial's calls, as indented JSON."""

import json
from itertools import takewhile
from pathlib import Path
from typing import Any

from pytest_uaef._util.files import write_atomically
from pytest_uaef.cassettes.texts import Plain
from pytest_uaef.errors import CassetteError
from pytest_uaef.models import digest

FORMAT = 1
_EARLIER, _SAME = "$earlier", "$same"


def write(path: Path, recording: Plain) -> str:
    """Write the recording, and give its digest."""
    calls: list[Plain] = []
    previous: Plain = {}
    for call in recording["calls"]:
        body = call["request"]["body"]
        short = {key: _shortened(item, previous.get(key)) for key, item in body.items()}
        calls.append(call | {"request": call["request"] | {"body": short}})
        previous = body
    fields = {key: part for key, part in (recording | {"calls": calls}).items() if part}
    stored = {"format": FORMAT, "digest": digest(fields), **fields}
    try:
        write_atomically(path, [json.dumps(stored, indent=1, ensure_ascii=False), "\n"])
    except OSError as error:
        raise CassetteError(f"{path} cannot be written ({error.strerror or error}).") from None
    return digest(fields)


def _shortened(item: Any, before: Any) -> Any:
    """Each request repeats the tools and the messages of the one before it."""
    if item == before and len(json.dumps(item)) > 80:
        return {_SAME: True}
    if isinstance(item, list) and isinstance(before, list):
        pairs = zip(item, before, strict=False)
        if shared := len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))):
            return {_EARLIER: shared, "then": item[shared:]}
    return item


def _whole(item: Any, before: Any) -> Any:
    if isinstance(item, dict) and _SAME in item:
        return before
    if isinstance(item, dict) and _EARLIER in item:
        return before[: item[_EARLIER]] + item["then"]
    return item


def read(path: Path, shown: object) -> Plain:
    """Give the recording with its `digest`. Errors call the file `shown`."""
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise _damaged(shown, f"it cannot be read: {error.strerror or error}") from None
    except (ValueError, RecursionError):
        raise _damaged(shown, "it is not JSON, as after a merge conflict") from None
    if not isinstance(fields, dict) or type(version := fields.pop("format", None)) is not int:
        raise _damaged(shown, "it names no format")
    if version > FORMAT:
        raise CassetteError(f"The cassette {shown} has format {version}. Upgrade pytest-uaef.")
    if (stated := fields.pop("digest", None)) != digest(fields):
        raise _damaged(shown, "it was changed after it was recorded")
    previous: Plain = {}
    for request in (call["request"] for call in fields["calls"]):
        body = {key: _whole(item, previous.get(key)) for key, item in request["body"].items()}
        request["body"] = previous = body
    return fields | {"digest": stated}


def _damaged(shown: object, why: str) -> CassetteError:
    return CassetteError(
        f"The cassette {shown} is damaged ({why}). Restore it from git, or record it again with "
        "--uaef-cassettes=refresh."
    )
