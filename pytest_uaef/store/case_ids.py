"""The id under which a case is stored. It never depends on a redacted value.

`REDACTED` stands for such a value in an id, and for a hash of it. A hash of the redacted input
follows. Cases that are still alike are numbered in the dataset's order, as in
`REDACTED.3fa2b1c9~2`, so the number is the same whichever of them run.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pytest_uaef._util.caching import cached_property
from pytest_uaef.models import digest, to_plain
from pytest_uaef.privacy import PLACEHOLDER
from pytest_uaef.privacy.ids import FORMAT_1_HASH, REDACTED
from pytest_uaef.privacy.wildcards import WILDCARD, as_pattern, could_be_equal

# `Case.input_id`, and what a dataset adds for cases that share an input.
_INPUT_HASH = re.compile(r"(?<![^-])([0-9a-f]{10})(-[0-9a-f]{8})?(?![^-])")
_MARK = re.compile(rf"{REDACTED}(?:\.[0-9a-f]{{8}})?|{FORMAT_1_HASH.pattern}")
_NUMBER = re.compile(r"~(?:old)?\d+$")


class CaseRef(NamedTuple):
    """A case in real text. `inputs` is as in `EvaluationResult`.

    For a case with no result, `context` is what else may label a value, such as its ground truth.
    """

    id: str
    inputs: list[Any] | None
    context: Any = None

    @property
    def has_inputs(self) -> bool:
        return any(each is not None for each in self.inputs or ())

    def find_hash(self) -> re.Match[str] | None:
        """Find the part of the id that we hashed from the input or, with none, from the trace."""
        unknown = self.inputs is None or self.inputs == [None]
        hashes = _INPUT_HASH.finditer(self.id)
        return next((h for h in hashes if unknown or h[1] == digest(self.inputs, length=10)), None)


class Redactions(NamedTuple):
    """What was stored of a case.

    `inputs` gives them redacted, `anything` says whether any value of its results was replaced,
    and `text` redacts other text by what those results revealed.
    """

    inputs: Callable[[], Any]
    anything: bool
    text: Callable[[str], str]


class CaseIds:
    """Gives the stored ids of one test's cases. `cases` are all of them, in the dataset's order."""

    def __init__(self, cases: Sequence[CaseRef], redact_id: Callable[[str], str]) -> None:
        self.cases, self._redact_id = cases, redact_id
        self._fitting: dict[str, list[int]] = {}

    @cached_property
    def positions(self) -> dict[str, int]:
        return {case.id: position for position, case in enumerate(self.cases)}

    def stored_id(self, case: CaseRef, seen: Redactions) -> str:
        shown = self._redact_id(case.id)
        if hashed := case.find_hash():
            # A second hash, or one of a trace, may depend on any value in the result.
            may_hide_more = seen.anything and (hashed[2] or not case.has_inputs)
            if may_hide_more or WILDCARD in as_pattern(seen.inputs()):
                shown = self.without_hash(case)
        # A value that only the trace labels, such as a PIN, may stand in the id too.
        shown = seen.text(shown) if seen.anything else shown
        if shown == case.id:
            return shown
        inputs = seen.inputs() if hashed or case.has_inputs else None
        mark = f"{REDACTED}.{digest(as_pattern(inputs), length=8)}" if inputs else REDACTED
        stem = PLACEHOLDER.sub(REDACTED, shown).replace(REDACTED, mark, 1)
        return numbered(stem, self._number(case, [shown, inputs if case.has_inputs else None]))

    def without_hash(self, case: CaseRef) -> str:
        hashed = case.find_hash()
        return self._redact_id(case.id.replace(hashed[0], REDACTED) if hashed else case.id)

    @cached_property
    def _texts(self) -> list[str]:
        return [
            as_pattern(
                [self.without_hash(case), to_plain(case.inputs) if case.has_inputs else None]
            )
            for case in self.cases
        ]

    def _number(self, case: CaseRef, shown: list[Any]) -> int:
        """Count the case, and those before it that redaction could make the same."""
        return 1 + bisect_left(self.alike(shown), self.positions.get(case.id, 0))

    def alike(self, shown: list[Any]) -> list[int]:
        """Give the positions of the cases that may have this redacted id and these inputs."""
        if (pattern := as_pattern(shown)) not in self._fitting:
            longest = pattern.longest_piece
            self._fitting[pattern] = [
                position
                for position, text in enumerate(self._texts)
                if longest in text and could_be_equal(pattern, text)
            ]
        return self._fitting[pattern]


def numbered(stem: str, number: int) -> str:
    return stem if number == 1 else f"{stem}~{number}"


def is_redacted(stored_id: str) -> bool:
    return _MARK.search(stored_id) is not None


def without_number(stored_id: str) -> str:
    return _NUMBER.sub("", stored_id) if is_redacted(stored_id) else stored_id


def id_pattern(stored_id: str) -> str:
    """Give the id with a wildcard for whatever redaction took out of it."""
    return _MARK.sub(WILDCARD, without_number(stored_id))


def id_shape(stored_id: str) -> str:
    """Give what is the same in the id whether or not its input was redacted."""
    return _INPUT_HASH.sub(WILDCARD, id_pattern(stored_id))
