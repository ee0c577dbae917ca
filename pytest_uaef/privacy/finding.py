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
# These are redacted, but a reply may hold them, so `find_pii` does not report them.
PEOPLE_KINDS = ("name", "address")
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
    """Sort findings, and join those that overlap, so that no part is missed.

    The first one's kind is kept, unless it is a name or an address, which would hide the other.
    """
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda each: (each.start, -each.end)):
        if not kept or finding.start >= kept[-1].end:
            kept.append(finding)
        elif finding != kept[-1]:
            kind, start, end = kept[-1]
            is_hidden = kind in PEOPLE_KINDS and finding.kind not in PEOPLE_KINDS
            kept[-1] = Finding(finding.kind if is_hidden else kind, start, max(end, finding.end))
    return kept


def replaced(text: str, findings: Iterable[Finding], stand_in: Callable[[str, str], str]) -> str:
    """`text` with `stand_in(kind, value)` in place of each of its sorted findings."""
    pieces = []
    done = 0
    for kind, start, end in findings:
        pieces += [text[done:start], stand_in(kind, text[start:end])]
        done = end
    return "".join(pieces) + text[done:]
