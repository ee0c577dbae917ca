"""What a scan reports, and what stands in its place afterwards."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

KINDS = (
    "email",
    "phone",
    "credit_card",
    "ssn",
    "iban",
    "ip_address",
    "date_of_birth",
    "credential",
)
PLACEHOLDER = re.compile(r"\[([A-Z][A-Z0-9_]*)_[1-9][0-9]*\]")
HASH_PREFIX = "pii_"
HASH_LENGTH = 10


class Finding(NamedTuple):
    """`text[start:end]` is a value of this kind."""

    kind: str
    start: int
    end: int


class Detector(NamedTuple):
    """A cheap sign of a value, and the function that looks closer.

    `trigger` is matched against lower-case ASCII, with `?` for any other character. It must mean
    the same to RE2 and to `re`, and capture nothing. `read` gets the text and the trigger's span.
    To keep scanning linear, it may look only a bounded way past the trigger or its last finding.
    What `followed_by` matches must come next, but may hold other triggers.
    """

    trigger: str
    read: Callable[[str, int, int], Iterable[Finding]]
    followed_by: str = ""


def placeholder_label(kind: str) -> str:
    """The `EMAIL` of `[EMAIL_1]`."""
    return kind.upper().replace("-", "_").replace(" ", "_")


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Sorted, with overlapping findings joined under the first one's kind, so no part is missed."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda each: (each.start, -each.end)):
        if not kept or finding.start >= kept[-1].end:
            kept.append(finding)
        elif finding.end > kept[-1].end:
            kept[-1] = kept[-1]._replace(end=finding.end)
    return kept


def replaced(text: str, findings: Iterable[Finding], stand_in: Callable[[str, str], str]) -> str:
    """`text` with `stand_in(kind, value)` in place of each of its sorted findings."""
    pieces = []
    done = 0
    for kind, start, end in findings:
        pieces += [text[done:start], stand_in(kind, text[start:end])]
        done = end
    return "".join(pieces) + text[done:]
